/* Inside the harness: what an outcome means for the run, given what was asked for. */
#pragma once

#include "tests/harness/outcome.h"
#include "tests/harness/run.h"

/*
 * Judges how the case with that index ended. `earlier` holds the endings of the round's cases
 * before it. A skip becomes a failure if the case is required, or if it was the last one that could
 * honour some request and none did. A failure becomes a known one if --known names the case.
 */
void criteria_judge(const struct run *run, size_t index, const struct ending *earlier,
                    struct ending *ending);

/* Records what the run has not checked and why. There is an ending for each case. */
void criteria_record_unchecked(const struct run *run, const struct ending *endings);
