#include "drivers/perf/stats.h"

#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

#include "arch/clock.h"
#include "tests/host/expect.h"

#define WORKERS 3
#define TRANSFERS 50000
#define INTERRUPTIONS 1000

static const char *io_of(const struct stats_source *source)
{
    static struct message text;

    text = stats_format_io(stats_read(source));
    return text.text;
}

CASE(the_lines_have_exactly_their_fields)
{
    struct stats_source *source = stats_source("lines");
    struct stats_shard *shard = stats_local(source);

    stats_begin(shard, STATS_READ, 4096);
    stats_begin(shard, STATS_READ, 4096);
    stats_begin(shard, STATS_WRITE, 4096);
    assert_string_equal(io_of(source), "2 8192 1 4096 3");
    stats_poll(shard);
    stats_end(shard);
    stats_drop(shard);
    stats_record(shard, STATS_WRITE, 2, BIT(63));
    assert_string_equal(io_of(source), "2 8192 3 9223372036854779904 1");
    assert_string_equal(stats_format_polling(stats_read(source)).text, "3 1");
}

CASE(a_reset_takes_one_group_and_never_the_gauge)
{
    struct stats_source *source = stats_source("reset");
    struct stats_source *other = stats_source("other");

    stats_record(stats_local(other), STATS_READ, 1, 1);
    stats_record(stats_local(source), STATS_READ, 5, 50);
    stats_begin(stats_local(source), STATS_WRITE, 7);
    stats_reset(source, STATS_IO);
    assert_string_equal(io_of(source), "0 0 0 0 1");
    assert_string_equal(stats_format_polling(stats_read(source)).text, "5 0");
    assert_string_equal(io_of(other), "1 1 0 0 0");

    stats_reset_all();
    assert_string_equal(io_of(other), "0 0 0 0 0");
    stats_end(stats_local(source));
    assert_string_equal(io_of(source), "0 0 0 0 0");
    assert_string_equal(stats_format_polling(stats_read(source)).text, "1 0");
}

CASE(sources_are_found_by_name_and_logged_when_they_change)
{
    struct stats_source *source = stats_source("logged");

    assert_ptr_equal(stats_source("logged"), source);
    assert_null(stats_find("logge"));
    assert_null(stats_source("a-name-that-is-far-too-long-to-keep"));
    expect_fresh_log();
    stats_record(stats_local(source), STATS_READ, 9, 9);
    stats_log_changes();

    expect_fresh_log();
    stats_record(stats_local(source), STATS_WRITE, 2, 128);
    stats_reset_all();
    stats_log_changes();
    stats_log_changes();
    assert_string_equal(expect_log(), "# STATS source=logged reads=0 read_bytes=0 writes=2 "
                                      "write_bytes=128 completions=2 poll_calls=0 in_flight=0\n");
}

static struct stats_source *shared;
static atomic_uint working;

static void *work(void *cpu)
{
    host_cpu = cpu;
    host_cpu->index = (unsigned)(host_cpu - cpus);

    struct stats_shard *shard = stats_local(shared);
    for (unsigned i = 0; i < TRANSFERS; i++) {
        stats_begin(shard, i % 2, 64);
        stats_end(shard);
    }
    stats_reset(shared, STATS_POLLING);
    working--;
    return NULL;
}

/* One transfer stays in flight throughout, so the gauge may never fall below 1. */
CASE(resets_under_load_lose_nothing_and_leave_the_gauge)
{
    pthread_t threads[WORKERS];

    shared = stats_source("shared");
    working = WORKERS;
    stats_begin(stats_local(shared), STATS_READ, 0);
    for (size_t i = 0; i < WORKERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, &cpus[i + 1]), 0);
    while (working) {
        stats_reset(shared, STATS_POLLING);

        struct stats_values values = stats_read(shared);
        assert_in_range(values.in_flight, 1, WORKERS * TRANSFERS + 1);
        assert_in_range(values.counters[STATS_COMPLETIONS], 0, WORKERS * TRANSFERS);
    }
    for (size_t i = 0; i < WORKERS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    assert_string_equal(io_of(shared), "75001 4800000 75000 4800000 1");
    assert_string_equal(stats_format_polling(stats_read(shared)).text, "0 0");
}

static atomic_uint interruptions;

static void work_and_reset(int number)
{
    (void)number;
    stats_record(&shared->shards[1], STATS_READ, 2, 0);
    stats_reset(shared, STATS_IO);
    interruptions++;
}

/* A signal lands in the middle of a reading far more often than a thread does on a busy host. */
CASE(what_happens_during_a_reading_makes_nothing_negative)
{
    struct deadline deadline = deadline_in_us(5000000);
    uint64_t all_bits = 0;

    shared = stats_source("interrupted");
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = work_and_reset}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    while (interruptions < INTERRUPTIONS && !deadline_passed(deadline)) {
        struct stats_values values = stats_read(shared);

        all_bits |= values.in_flight | values.counters[STATS_READS];
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    assert_true(interruptions > 0);
    assert_in_range(all_bits, 0, UINT32_MAX);
}
