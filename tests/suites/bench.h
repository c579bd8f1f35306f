/* Timing for the bench. tests. */
#pragma once

#include "tests/harness/test.h"

/* Runs the operations once, and gives the ticks that they took. */
typedef uint64_t bench_function(void *context);

/* The median of several runs, in picoseconds per operation. An SMI would skew a mean. */
uint64_t bench_median_ps(uint64_t operations, bench_function *measure, void *context);

/* Prints that as a metric, in ns. */
void bench_report(const char *id, uint64_t operations, bench_function *measure, void *context);
