/* --min and --max: compares each metric with them as it is measured. */
#pragma once

#include "tests/harness/run_options.h"

/* The options must outlive the run. */
MUST_CHECK enum error limits_begin(const struct run_options *options);
void limits_end(void);

/* For any CPU. */
void limits_note(const char *id, uint64_t thousandths, const char *unit);

/*
 * Says how the limit with that index has been broken since the last call, or that no metric has
 * matched it in this run. Empty if it holds.
 */
struct message limits_take_breach(size_t index);
