/* The speed of the unwinder, with every check on. */
#include "arch/clock.h"
#include "arch/unwind/symbols.h"
#include "tests/suites/bench.h"

#define DEPTH 64
#define WALKS 256

static NOINLINE uint64_t time_walks(void)
{
    struct unwind_frame frames[DEPTH];
    struct unwind unwind;
    enum unwind_status status;
    size_t total = 0;
    uint64_t start = clock_ticks();

    for (size_t i = 0; i < WALKS; i++) {
        unwind_from_here(&unwind);
        total += unwind_collect(&unwind, frames, DEPTH, &status);
    }
    uint64_t ticks = clock_ticks() - start;

    CHECK_EQ(total, DEPTH * WALKS);
    CHECK_TEXT(symbol_of(frames[DEPTH - 1]).name, "descend");
    return ticks;
}

/* The volatile read keeps the recursion from becoming a loop. */
static NOINLINE uint64_t descend(unsigned depth)
{
    volatile uint64_t ticks = depth > 1 ? descend(depth - 1) : time_walks();

    return ticks;
}

static uint64_t measure_walks(void *context)
{
    (void)context;
    return descend(DEPTH);
}

TEST(bench_unwind, "bench.unwind")
{
    bench_report("bench.unwind", DEPTH * WALKS, measure_walks, NULL);
}
