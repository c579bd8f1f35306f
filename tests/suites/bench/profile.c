/* The whole cost of a sample, from the interrupt to the return: what it takes from other work. */
#include "tests/harness/profiling.h"
#include "tests/suites/bench.h"

#define DEPTH 16
#define SAMPLES 200

/* A lap of the watching loop that lasts longer than this many plain ones was interrupted. */
#define INTERRUPTED_LAPS 4

struct trial {
    const struct profile *profile;
    uint64_t stolen_ticks;
};

/* Adds up the time of every interrupt, with a sample or without, less one plain lap for each. */
static NOINLINE void watch_samples(struct trial *trial)
{
    size_t first = trial->profile->ticks;
    size_t taken;
    uint64_t plain_lap = UINT32_MAX;
    uint64_t stolen_ticks = 0;
    uint64_t before = clock_ticks();

    do {
        taken = trial->profile->ticks - first;

        uint64_t now = clock_ticks();
        uint64_t lap = now - before;

        /* On a coarse clock, a plain lap may take no tick or one. */
        if (lap > INTERRUPTED_LAPS * plain_lap + 1)
            stolen_ticks += lap - plain_lap;
        plain_lap = min_u64(plain_lap, lap);
        before = now;
    } while (taken < SAMPLES);
    trial->stolen_ticks = stolen_ticks * SAMPLES / taken;
}

/* The volatile write keeps the recursion from becoming a loop. */
static NOINLINE void descend(struct trial *trial, unsigned depth)
{
    volatile unsigned mark = depth;

    if (depth > 1)
        descend(trial, depth - 1);
    else
        watch_samples(trial);
    mark = mark + 1;
}

static unsigned extra_frames;

static uint64_t measure_samples(void *context)
{
    struct trial *trial = context;

    descend(trial, extra_frames);
    return trial->stolen_ticks;
}

static unsigned deepest_sample(const struct profile *profile)
{
    unsigned deepest = 0;

    for (size_t i = 0; i < profile_count(profile); i++)
        deepest = max_u64(deepest, profile->samples[i].depth);
    return deepest;
}

/* The first pass counts the frames that are already on the stack. */
TEST(bench_sample, "bench.sample")
{
    struct trial trial = {test_start_profile(TICK_TIMER, PROFILE_DEFAULT_HZ), 0};

    extra_frames = 1;
    bench_median_ps(SAMPLES, measure_samples, &trial);
    extra_frames += DEPTH + 1 - deepest_sample(trial.profile);
    trial.profile = test_start_profile(TICK_TIMER, PROFILE_DEFAULT_HZ);

    uint64_t picoseconds = bench_median_ps(SAMPLES, measure_samples, &trial);
    test_drop_profile();
    /* A sample that falls in clock_ticks() has one frame more. */
    CHECK_EQ(deepest_sample(trial.profile), DEPTH + 1);
    test_metric("bench.sample", picoseconds, "ns");
}
