/* Runs a plan, inside Plumb's world, and keeps going whatever one test does. */
#pragma once

#include "drivers/gate/grant.h"
#include "mm/layout.h"
#include "tests/harness/plan.h"

/* All of it lies in the image or on the heap: Plumb's tables need not map firmware's stack. */
struct run {
    const struct run_options *options;
    const struct platform *platform;
    struct grant *grants;
    size_t grant_count;
    struct device_grant *devices;
    size_t device_count;
    struct mm_layout layout;
    struct phys_range unmapped_ram;
    const struct paging_format *format; /* for the tests that do not visit each one */
    struct plan plan;
    void (*between_tests)(void); /* may be NULL */
};

/* Logs a result for every case of every round, and leaves the run's own format active. */
void runner_run(const struct run *run);

/* Why no more tests can run, or NULL. */
const char *runner_obstacle(void);

/* Moves onto the run's own tables. A failure is left for the first test to report. */
void runner_prepare(const struct run *run);
