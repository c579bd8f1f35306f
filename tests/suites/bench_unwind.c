/* The speed of the unwinder, with every check on. */
#include "arch/clock.h"
#include "arch/io.h"
#include "arch/trap.h"
#include "arch/unwind/symbols.h"
#include "tests/suites/bench.h"

#define DEPTH 64
#define WALKS 256
#define SAMPLE_DEPTH 16
#define SAMPLES 64

typedef uint64_t timed_function(void);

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
static NOINLINE uint64_t descend(unsigned depth, timed_function *timed)
{
    volatile uint64_t ticks = depth > 1 ? descend(depth - 1, timed) : timed();

    return ticks;
}

static uint64_t measure_walks(void *context)
{
    (void)context;
    return descend(DEPTH, time_walks);
}

TEST(bench_unwind, "bench.unwind")
{
    bench_report("bench.unwind", DEPTH * WALKS, measure_walks, NULL);
}

static struct {
    const struct mm_space *space;
    size_t frames;
    uint64_t page_bytes;
} sampled;

static void take_sample(const struct trap *trap)
{
    struct unwind_scope scope = unwind_scope_of(cpu_self());
    struct unwind_frame frames[SAMPLE_DEPTH];
    struct unwind unwind;
    enum unwind_status status;

    unwind_from_registers(&unwind, &scope, trap->at);
    sampled.frames += unwind_collect(&unwind, frames, SAMPLE_DEPTH, &status);
    sampled.page_bytes = mm_page_bytes(mm_lookup(sampled.space, vaddr(trap->at->pc)));
}

static void provoke(void *argument)
{
    mmio_read64(vaddr_of(argument));
}

/* A fault stands in for the interrupt. Recovering from it is counted too, so this errs high. */
static uint64_t time_samples(void)
{
    size_t faults = 0;

    sampled.space = test_space();
    sampled.frames = 0;

    trap_reporter *usual = trap_set_reporter(take_sample);
    uint64_t start = clock_ticks();

    for (size_t i = 0; i < SAMPLES; i++)
        faults += cpu_try(provoke, NULL) == ERR_FAULT;
    uint64_t ticks = clock_ticks() - start;

    trap_set_reporter(usual);
    CHECK_EQ(faults, SAMPLES);
    CHECK_EQ(sampled.frames, SAMPLE_DEPTH * SAMPLES);
    CHECK(sampled.page_bytes != 0, "the lookup found no page for the sampled code");
    return ticks;
}

static uint64_t measure_samples(void *context)
{
    (void)context;
    return descend(SAMPLE_DEPTH, time_samples);
}

TEST(bench_unwind_sample, "bench.unwind.sample")
{
    bench_report("bench.unwind.sample", SAMPLES, measure_samples, NULL);
}
