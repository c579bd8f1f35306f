/* Adds to the results of the run in progress, and prints each addition as KTAP. */
#pragma once

#include "tests/harness/results.h"

/* The results must outlive the run. */
void recorder_begin(struct results *results, uint64_t planned);
void recorder_add(struct record record);
void recorder_end(void);

const struct results *recorder_results(void);

/* The whole of a run that was asked for wrongly: a usage error and an end line, with no plan. */
void recorder_refuse(struct results *results, const char *problem);
