#include "tests/suites/bench.h"

#include "arch/clock.h"

#define RUNS 5

uint64_t bench_median_ps(uint64_t operations, bench_function *measure, void *context)
{
    uint64_t sorted[RUNS];

    for (size_t run = 0; run < RUNS; run++) {
        uint64_t ticks = measure(context);
        size_t place = run;

        for (; place > 0 && sorted[place - 1] > ticks; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = ticks;
    }
    return clock_ticks_to_ns(sorted[RUNS / 2]) * 1000 / operations;
}

void bench_report(const char *id, uint64_t operations, bench_function *measure, void *context)
{
    test_metric(id, bench_median_ps(operations, measure, context), "ns");
}
