/*
 * Curves over a modelled link to 16 MiB. Its clock runs a thousand times slower than a real link's,
 * so that the host's own speed hardly counts: a microsecond here stands for a nanosecond.
 */
#include <pthread.h>

#include "arch/clock.h"
#include "drivers/wc/bursts.h"
#include "tests/host/expect.h"

#define START 0x40000000
#define KEY UINT64_C(0x0123456789abcdef)
#define SECOND_US UINT64_C(1000000000)
#define BUDGET_US (30 * SECOND_US / 64)

static uint64_t cells[BURSTS_MAX_BYTES / 8], image[BURSTS_MAX_BYTES / 8];

static struct link {
    uint64_t write_us, read_us;         /* for each word */
    uint64_t knee_bytes, past_knee_us;  /* a burst's words beyond the knee take that instead */
    uint64_t lossy_bytes;               /* a burst's words beyond this are lost; 0 for none */
    uint64_t burst_bytes, reads, words; /* so far */
} link;

static struct window window;

static uint64_t read_link(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    (void)io, (void)port, (void)bytes;
    link.reads++;
    host_clock_skew_ns += link.read_us * 1000;
    return cells[(address - START) / 8];
}

static void write_link(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                       uint64_t value)
{
    bool is_slow = link.knee_bytes && link.burst_bytes >= link.knee_bytes;

    (void)io, (void)port;
    if (address - START >= window.range.bytes)
        fail_msg("a write left the window");
    if (!link.lossy_bytes || link.burst_bytes < link.lossy_bytes)
        cells[(address - START) / 8] = value;
    link.burst_bytes += bytes;
    link.words++;
    host_clock_skew_ns += (is_slow ? link.past_knee_us : link.write_us) * 1000;
}

static void end_burst(struct host_io *io)
{
    (void)io;
    link.burst_bytes = 0;
}

/* The device already holds the pattern, as it does after another sequence's curve. */
static struct bursts start(uint64_t bytes, struct link new_link)
{
    static struct host_io io = {.read = read_link, .write = write_link, .fence = end_burst};
    struct grant grant = {.range = {paddr(GIB), bytes}};

    host_io = &io;
    link = new_link;
    assert_int_equal(window_fit(&window, &grant, 4 * KIB, bytes), OK);
    window.start = vaddr(START);
    window_draw(&window, KEY, 0, image, bytes);
    memcpy(cells, image, bytes);
    return (struct bursts){.window = &window,
                           .store = store_block,
                           .key = KEY,
                           .image = image,
                           .budget_us = BUDGET_US,
                           .deadline = deadline_in_us(10 * SECOND_US)};
}

/* Gives the modelled time that it took. */
static uint64_t measure_intact(struct bursts *bursts)
{
    uint64_t start_ns = host_clock_skew_ns;

    bursts_measure(bursts);
    assert_int_equal(bursts_check(bursts).kind, MISMATCH_NONE);
    assert_int_equal(memcmp(cells, image, window.range.bytes), 0);
    return (host_clock_skew_ns - start_ns) / 1000;
}

CASE(a_fast_link_gets_every_size_and_few_reads)
{
    struct bursts bursts = start(16 * MIB, (struct link){.write_us = 8, .read_us = 1000});

    measure_intact(&bursts);
    assert_int_equal(bursts.count, BURSTS_MAX_POINTS);
    for (size_t i = 0; i < bursts.count; i++)
        assert_int_equal(bursts.points[i].bytes, 64 << 2 * i);
    assert_in_range(bursts.points[9].rate, 1, 1000);
    assert_in_range(link.reads, 64 * KIB / 8, 96 * KIB / 8);
}

CASE(the_last_burst_is_the_whole_window)
{
    static const uint64_t sizes[] = {4 * KIB, 8 * KIB, 68 * KIB, 128 * KIB, 260 * KIB};

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct bursts bursts = start(sizes[i], (struct link){.write_us = 8, .read_us = 1000});

        measure_intact(&bursts);
        assert_int_equal(bursts_longest(&bursts), sizes[i]);
    }
}

CASE(a_slow_link_keeps_to_its_budget)
{
    static const struct {
        struct link link;
        uint64_t longest;
    } cases[] = {
        {{.write_us = 276, .read_us = 1000}, MIB},        /* uncached, at 29 MB/s */
        {{.write_us = 1143, .read_us = 1000}, 256 * KIB}, /* at 7 MB/s */
        {{.write_us = 3800, .read_us = 3800}, 64 * KIB},  /* trapped */
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bursts bursts = start(4 * MIB, cases[i].link);

        assert_in_range(measure_intact(&bursts), 0, BUDGET_US);
        assert_in_range(bursts_longest(&bursts), cases[i].longest, 4 * cases[i].longest);
    }
}

CASE(without_any_time_there_is_still_a_short_curve)
{
    struct bursts bursts = start(MIB, (struct link){.write_us = 3800, .read_us = 3800});

    bursts.budget_us = 0;
    measure_intact(&bursts);
    assert_int_equal(bursts_longest(&bursts), KIB);
}

CASE(a_long_burst_has_no_fence_in_it_so_its_cliff_shows)
{
    struct link falling = {.write_us = 8, .knee_bytes = 256 * KIB, .past_knee_us = 615};
    struct bursts bursts = start(MIB, falling);
    struct cliff cliff;

    measure_intact(&bursts);
    assert_true(cliff_find(bursts.points, bursts.count, &cliff));
    assert_int_equal(cliff.foot.bytes, MIB);
    bursts.deadline = deadline_in_us(0);
    assert_int_equal(bursts_find_cliff(&bursts, &cliff), CLIFF_NO_TIME);
}

CASE(the_deadline_stops_a_burst_that_turns_slow_and_the_pattern_is_left)
{
    struct link falling = {.write_us = 8, .knee_bytes = 256 * KIB, .past_knee_us = 4000};
    struct bursts bursts = start(MIB, falling);

    bursts.deadline = deadline_in_us(SECOND_US / 10);
    assert_in_range(measure_intact(&bursts), SECOND_US / 20, SECOND_US / 7);
    assert_int_equal(bursts_longest(&bursts), 256 * KIB);
}

CASE(writes_that_only_a_long_burst_loses_are_found)
{
    static const uint64_t limits[] = {32 * KIB, 100 * KIB, MIB - 8};

    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct bursts bursts = start(MIB, (struct link){.write_us = 8, .lossy_bytes = limits[i]});

        bursts_measure(&bursts);

        struct mismatch mismatch = bursts_check(&bursts);
        assert_true(mismatch.kind == MISMATCH_DROPPED || mismatch.kind == MISMATCH_TORN);
        assert_in_range(mismatch.offset, limits[i], limits[i] + 32 * KIB);
        assert_false(mismatch.in_guard);
    }
}

static atomic_bool has_finished;

static void *steal_time(void *argument)
{
    while (!has_finished)
        host_clock_skew_ns += SECOND_US;
    return argument;
}

CASE(jumps_of_the_clock_count_as_stolen)
{
    pthread_t thief;

    assert_int_equal(pthread_create(&thief, NULL, steal_time, NULL), 0);

    unsigned percent = timing_stolen_percent(1000 * SECOND_US);
    has_finished = true;
    assert_int_equal(pthread_join(thief, NULL), 0);
    assert_in_range(percent, 90, 100);
}
