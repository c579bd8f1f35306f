/* Runs a plan, inside Plumb's world, and keeps going whatever one test does. */
#pragma once

#include "tests/harness/run.h"

/* Moves onto Plumb's own tables. A failure is left for the first test to report. */
void runner_prepare(const struct mm_layout *layout, const struct paging_format *format);

/* Records a result for every case of every round, and leaves the run's own format active. */
void runner_run(const struct run *run);

/* Why no more tests can run in this boot, or NULL. */
const char *runner_stop_reason(void);
