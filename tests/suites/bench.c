#include "tests/suites/bench.h"

#include "arch/clock.h"

#define RUNS 5

void bench_report(const char *id, uint64_t operations, bench_function *measure, void *context)
{
    uint64_t sorted[RUNS];

    for (size_t run = 0; run < RUNS; run++) {
        uint64_t ticks = measure(context);
        size_t place = run;

        for (; place > 0 && sorted[place - 1] > ticks; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = ticks;
    }
    test_metric(id, clock_ticks_to_ns(sorted[RUNS / 2]) * 1000 / operations, "ns");
}
