#include "drivers/wc/bursts.h"

#include "arch/clock.h"

#define GROWTH 4
#define ALWAYS_BYTES KIB

/* Reading everything back would take 2 s for each curve, at a microsecond a word. */
#define SAMPLES_PER_SIZE 8
#define SAMPLE_BYTES 512

/* In bursts: the three that are timed and, of a short one, spoiling and reading it. */
#define LONG_COST 3
#define SHORT_COST 5

static bool is_long(uint64_t bytes)
{
    return bytes > BURSTS_SHORT_BYTES;
}

/* One of the samples of what a burst covers beyond the one before. The last is at its very end. */
static struct window sample_of(const struct window *window, uint64_t from, uint64_t to,
                               unsigned index)
{
    uint64_t end = from + (to - from) / SAMPLES_PER_SIZE * (index + 1);

    return window_part(window, end - SAMPLE_BYTES, SAMPLE_BYTES);
}

/* Uses plain stores to fill what bursts_check() reads between the two offsets. */
static void fill_checked(const struct window *window, uint64_t from, uint64_t to, uint64_t key)
{
    for (unsigned i = 0; i < (is_long(to) ? SAMPLES_PER_SIZE : 1); i++) {
        struct window part =
            is_long(to) ? sample_of(window, from, to, i) : window_part(window, from, to - from);

        window_fill(&part, store_plain->store, key, WINDOW_ASCENDING);
    }
}

static uint64_t measure(void *argument, uint64_t bytes)
{
    const struct bursts *bursts = argument;
    uint64_t reach = min_u64(max_u64(bytes, BURSTS_SHORT_BYTES), bursts->window->range.bytes);
    struct window part = window_part(bursts->window, 0, reach);

    return timing_throughput_until(&part, bursts->store, bursts->image, bytes, bursts->deadline);
}

static bool has_time_for(const struct bursts *bursts, uint64_t bytes, uint64_t start_ticks)
{
    if (bytes <= ALWAYS_BYTES)
        return true;

    uint64_t spent_us = clock_ticks_to_ns(clock_ticks() - start_ticks) / 1000;
    uint64_t burst_us = bytes * 1000 / bursts->points[bursts->count - 1].rate;
    return spent_us + burst_us * (is_long(bytes) ? LONG_COST : SHORT_COST) <= bursts->budget_us &&
           !(is_long(bytes) && deadline_passed(bursts->deadline));
}

void bursts_measure(struct bursts *bursts)
{
    const struct window *window = bursts->window;
    uint64_t start_ticks = clock_ticks();

    bursts->count = 0;
    for (uint64_t covered = 0, bytes = STORE_BLOCK_BYTES;
         covered < bytes && has_time_for(bursts, bytes, start_ticks);
         covered = bytes, bytes = min_u64(bytes * GROWTH, window->range.bytes)) {
        /* Without this, a sequence that loses writes would find the pattern of the one before. */
        fill_checked(window, covered, bytes, ~bursts->key);

        uint64_t rate = measure(bursts, bytes);
        if (!rate) {
            fill_checked(window, covered, bytes, bursts->key);
            return;
        }
        bursts->points[bursts->count++] = (struct burst_rate){bytes, rate};
    }
}

uint64_t bursts_longest(const struct bursts *bursts)
{
    return bursts->points[bursts->count - 1].bytes;
}

struct mismatch bursts_check(const struct bursts *bursts)
{
    const struct burst_rate *points = bursts->points;
    struct window start =
        window_part(bursts->window, 0, min_u64(bursts_longest(bursts), BURSTS_SHORT_BYTES));
    struct mismatch in_start = mismatch_find(&start, bursts->key);

    for (size_t i = 1; i < bursts->count && in_start.kind == MISMATCH_NONE; i++) {
        for (unsigned j = 0; j < SAMPLES_PER_SIZE && is_long(points[i].bytes); j++) {
            struct window sample =
                sample_of(bursts->window, points[i - 1].bytes, points[i].bytes, j);
            struct mismatch in_sample = mismatch_find(&sample, bursts->key);

            if (in_sample.kind != MISMATCH_NONE)
                return mismatch_of_part(in_sample);
        }
    }
    return in_start;
}

static unsigned watch_cpu(void *argument, uint64_t nanoseconds)
{
    (void)argument;
    return timing_stolen_percent(nanoseconds);
}

static uint64_t measure_in_time(void *argument, uint64_t bytes)
{
    const struct bursts *bursts = argument;

    return deadline_passed(bursts->deadline) ? 0 : measure(argument, bytes);
}

enum cliff_verdict bursts_find_cliff(struct bursts *bursts, struct cliff *cliff)
{
    if (!cliff_find(bursts->points, bursts->count, cliff))
        return CLIFF_ABSENT;
    return cliff_confirm(cliff, &(struct cliff_meter){measure_in_time, watch_cpu, bursts});
}
