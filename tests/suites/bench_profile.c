/* The whole cost of a sample, from the interrupt to the return: what it takes from other work. */
#include "tests/harness/profiling.h"
#include "tests/suites/bench.h"

#define DEPTH 16
#define SAMPLES 200

struct trial {
    const struct profile *profile;
    uint64_t stolen_ticks;
};

/* Each lap in which a sample came is longer than a plain one by just that sample. */
static NOINLINE void watch_samples(struct trial *trial)
{
    size_t first = trial->profile->ticks;
    size_t seen = first;
    uint64_t shortest = UINT64_MAX;
    uint64_t long_laps = 0;
    uint64_t before = clock_ticks();
    uint64_t last_lap = 0;

    trial->stolen_ticks = 0;
    while (seen < first + SAMPLES) {
        size_t now_seen = trial->profile->ticks;
        uint64_t now = clock_ticks();
        uint64_t lap = now - before;

        /* It fell either before the count was read, or late in the lap before. */
        if (now_seen != seen) {
            trial->stolen_ticks += max_u64(lap, last_lap);
            long_laps++;
        }
        shortest = last_lap ? min_u64(shortest, lap) : shortest;
        seen = now_seen;
        before = now;
        last_lap = max_u64(lap, 1);
    }
    trial->stolen_ticks =
        (trial->stolen_ticks - long_laps * shortest) * SAMPLES / max_u64(long_laps, 1);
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

/* The first pass finds out how many frames there are without any of its own. */
TEST(bench_sample, "bench.sample")
{
    struct trial trial = {test_start_profile(TICK_TIMER, PROFILE_DEFAULT_HZ), 0};

    extra_frames = 1;
    bench_median_ps(SAMPLES, measure_samples, &trial);
    extra_frames += DEPTH + 1 - deepest_sample(trial.profile);
    trial.profile = test_start_profile(TICK_TIMER, PROFILE_DEFAULT_HZ);

    uint64_t picoseconds = bench_median_ps(SAMPLES, measure_samples, &trial);
    test_drop_profile();
    /* Those that fall in the clock's function have one frame more. */
    CHECK_EQ(deepest_sample(trial.profile), DEPTH + 1);
    test_metric("bench.sample", picoseconds, "ns");
}
