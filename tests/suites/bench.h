/* Timing for the bench. tests. */
#pragma once

#include "tests/harness/test.h"

/* Runs the operations once, and gives the ticks that they took. */
typedef uint64_t bench_function(void *context);

/* Prints the median of several runs, in ns per operation. An SMI would skew a mean. */
void bench_report(const char *id, uint64_t operations, bench_function *measure, void *context);
