/* Inside the harness: one go at one case, which the harness survives whatever the test does. */
#pragma once

#include "tests/harness/outcome.h"
#include "tests/harness/run.h"

/* Before a run's first case, and after its last. */
void attempts_begin(void);
void attempts_end(const struct run *run);

/* Runs the test and cleans up after it. Rounds count from 0. */
struct ending attempt_case(const struct run *run, const struct plan_case *item, uint64_t round);

/* Why no more tests can run in this boot, or NULL. */
const char *attempt_fatal_error(void);
