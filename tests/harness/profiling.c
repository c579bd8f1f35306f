#include "tests/harness/profiling.h"

#include "mm/frames.h"
#include "tests/harness/test.h"

#define MAX_SAMPLE_BYTES (8 * MIB)

static struct profile profile;
static bool running;
static bool unreported;

/* The buffer is never freed, so it takes only a small part of the arena. */
static const char *allocate(void)
{
    uint64_t bytes = min_u64(MAX_SAMPLE_BYTES, frames_free_bytes() / 4);

    if (!profile.samples) {
        profile.samples = frames_alloc(bytes, 0);
        profile.capacity = bytes / sizeof(*profile.samples);
    }
    return profile.samples ? NULL : "there is no memory for samples";
}

static const char *start(enum tick_source source, unsigned hz)
{
    const char *reason = allocate();

    test_drop_profile();
    profile.source = source;
    profile.hz = hz;
    if (!reason)
        reason = profile_start(&profile);
    running = unreported = !reason;
    return reason;
}

const struct profile *test_start_profile(enum tick_source source, unsigned hz)
{
    const char *reason = start(source, hz);

    if (reason)
        test_skip("%s", reason);
    return &profile;
}

void test_stop_profile(void)
{
    if (running)
        profile_stop(&profile);
    running = false;
}

void test_drop_profile(void)
{
    test_stop_profile();
    unreported = false;
}

void profiling_begin(void)
{
    const struct run_options *options = test_options();
    const char *reason = NULL;

    if (options->profile_hz)
        reason = start(options->profile_by_pmu ? TICK_PMU : TICK_TIMER, options->profile_hz);
    if (reason && !test_has_warned("--profile", "unavailable"))
        test_warn("--profile", "unavailable", "no profile: %s", reason);
}

void profiling_end(void)
{
    test_stop_profile();
    if (unreported)
        profile_report(&profile);
    unreported = false;
}
