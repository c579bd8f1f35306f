/* Runs that log far more than the ring holds, as a sink sees them. */
#include "tests/host/harness/harness_run.h"

#define FLOOD_LINES 5000

/* The run is in a process of its own, so this is in memory that both share. */
static struct seen {
    unsigned floods, backtraces, gaps, results;
    char last[LOG_LINE_BYTES];
} * seen;

static enum error count_lines(struct log_sink *sink, const char *text, size_t bytes)
{
    (void)sink;
    for (size_t length; bytes; text += length, bytes -= length) {
        length = (size_t)((const char *)memchr(text, '\n', bytes) + 1 - text);
        snprintf(seen->last, sizeof(seen->last), "%.*s", (int)length - 1, text);
        seen->floods += strstr(seen->last, "# flood") != NULL;
        seen->backtraces += strstr(seen->last, " caller+") != NULL;
        seen->gaps += strstr(seen->last, "PLUMB GAP") != NULL;
        seen->results += strstr(seen->last, "ok ") != NULL;
    }
    return OK;
}

static void attaches(void)
{
    static struct log_sink sink = {.write = count_lines};

    if (test_round() == 0)
        log_add_sink(&sink);
    passes();
}

static int reset(void **state)
{
    if (!seen)
        seen = mmap(NULL, sizeof(*seen), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *seen = (struct seen){0};
    return run_reset(state);
}

static void floods(void)
{
    for (unsigned i = 0; i < FLOOD_LINES; i++)
        log_note("flood %090u", i);
    passes();
}

CASE(a_test_that_logs_more_than_the_ring_holds_loses_nothing)
{
    RUN(attaches, floods);
    assert_int_equal(seen->floods, FLOOD_LINES);
    assert_int_equal(seen->gaps, 0);
}

static void floods_under_a_lock(void)
{
    cpu_self()->locks_held++;
    floods();
    cpu_self()->locks_held--;
}

CASE(where_no_flush_is_safe_the_loss_is_stated_and_the_verdict_kept)
{
    RUN(attaches, floods_under_a_lock);
    assert_int_equal(seen->gaps, 1);
    assert_string_equal(seen->last, "# PLUMB END verdict=pass pass=2 fail=0 skip=0");
}

static void crashes(void)
{
    machine_fault(FAULT_UNMAPPED, ACCESS_READ, 8);
}

CASE(every_round_keeps_its_backtrace_though_the_records_fill_up)
{
    options.repeat = 3000;
    RUN(attaches, crashes);
    assert_int_equal(seen->backtraces, 3000);
    assert_int_equal(seen->results, 6000);
    assert_string_equal(seen->last, "# PLUMB END verdict=fail pass=3000 fail=3000 skip=0");
}

CASE(a_result_is_out_before_the_next_step_begins)
{
    static struct log_sink sink = {.write = count_lines};

    expect_fresh_log();
    log_add_sink(&sink);
    recorder_begin(&results, 2);
    recorder_add((struct record){RECORD_TEST, OUTCOME_PASS, .name = "first", .text = ""});
    assert_string_equal(seen->last, "ok 1 first");
}

FIXTURE(.setup = reset);
