/* The running test's profile, which is reported when the test ends. For the boot CPU. */
#pragma once

#include "drivers/perf/profile.h"

/* Starts afresh, before any other CPU does. Skips the test if that source cannot be used. */
const struct profile *test_start_profile(enum tick_source source, unsigned hz);

/* So that the test can look at the samples; or drops them, so that they are not reported. */
void test_stop_profile(void);
void test_drop_profile(void);

/* The harness's own: starts what --profile asks for; and stops and reports whatever was started. */
void profiling_begin(void);
void profiling_end(void);
