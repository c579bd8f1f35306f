#include "drivers/console/log.h"

#include <stdlib.h>

#include "arch/lib/message.h"
#include "tests/host/expect.h"

struct recorder {
    struct log_sink sink;
    struct message text;
    enum error result;
    unsigned calls;
};

static enum error record(struct log_sink *sink, const char *text, size_t bytes)
{
    struct recorder *recorder = (struct recorder *)sink;

    assert_true(bytes > 0 && text[bytes - 1] == '\n');
    message_add(&recorder->text, "%.*s", (int)bytes, text);
    recorder->calls++;
    return recorder->result;
}

static int start_log(void **state)
{
    (void)state;
    expect_fresh_log();
    return 0;
}

CASE(lines_are_printable_ascii)
{
    log_line("ok %d", 1);
    log_line("%s", "");
    log_note("a\nb\x1b\x7f\xc3%c.", 0);
    assert_string_equal(expect_log(), "ok 1\n\n# a?b????.\n");
}

CASE(only_a_line_that_is_too_long_is_cut)
{
    log_line("%*s", LOG_LINE_BYTES - 1, "end");
    assert_string_equal(expect_log() + LOG_LINE_BYTES - 4, "end\n");
    log_line("%*s", LOG_LINE_BYTES, "end");
    assert_string_equal(expect_log() + 2 * LOG_LINE_BYTES - 5, " ...\n");
    assert_int_equal(log_end(), 2 * LOG_LINE_BYTES);
}

CASE(each_sink_gets_every_byte_once)
{
    struct recorder early = {.sink.write = record};
    struct recorder late = {.sink.write = record};

    log_add_sink(&early.sink);
    log_line("a");
    log_flush();
    log_flush();
    log_add_sink(&late.sink);
    log_line("b");
    log_flush();
    log_remove_sink(&early.sink);
    log_remove_sink(&early.sink);
    log_line("c");
    log_flush();
    assert_string_equal(early.text.text, "a\nb\n");
    assert_string_equal(late.text.text, "a\nb\nc\n");
}

CASE(a_failed_sink_is_dropped_and_the_others_hear_of_it)
{
    struct recorder before = {.sink.write = record};
    struct recorder broken = {.sink = {.name = "it", .write = record}, .result = ERR_TIMEOUT};
    struct recorder after = {.sink.write = record};

    log_add_sink(&before.sink);
    log_add_sink(&broken.sink);
    log_add_sink(&after.sink);
    log_line("a");
    log_flush();
    assert_string_equal(before.text.text,
                        "a\n# output to it stops here: timed out (ERR_TIMEOUT)\n");
    assert_string_equal(after.text.text, before.text.text);
    log_line("b");
    log_flush();
    assert_int_equal(broken.calls, 1);
}

#define RING_BYTES 4096

static struct counter {
    struct log_sink sink;
    unsigned next;
    size_t bytes;
    struct message other; /* the lines that are not numbers */
} counter;

static enum error count(struct log_sink *sink, const char *text, size_t bytes)
{
    assert_true(bytes > 0 && text[bytes - 1] == '\n');
    counter.bytes += bytes;
    for (const char *end = text + bytes; text < end;) {
        const char *next = (const char *)memchr(text, '\n', (size_t)(end - text)) + 1;

        if (text[0] == '#' && text[2] <= '9') {
            assert_int_equal(strtoul(text + 2, NULL, 10), counter.next++);
            assert_false(log_is_error(sink->sent - (size_t)(end - text)));
        } else {
            message_add(&counter.other, "%.*s", (int)(next - text), text);
        }
        text = next;
    }
    return OK;
}

static void start_small_ring(void)
{
    static char buffer[RING_BYTES / 8 * 9 + LOG_LINE_BYTES];

    log_init(buffer, sizeof(buffer));
    counter = (struct counter){.sink.write = count};
    log_add_sink(&counter.sink);
}

static void log_numbers(unsigned first, unsigned end, bool flushes)
{
    for (unsigned i = first; i < end; i++) {
        log_note("%u %*s", i, (int)(i % 90), "");
        if (flushes)
            log_flush();
    }
}

CASE(a_sink_gets_every_line_of_a_log_far_larger_than_the_ring)
{
    start_small_ring();
    for (unsigned i = 0; i < 20; i++) {
        log_error("x");
        log_numbers(i * 500, (i + 1) * 500, true);
    }
    assert_int_equal(counter.next, 10000);
    assert_int_equal(counter.bytes, log_end());
    assert_in_range(log_end() - log_start(), RING_BYTES * 3 / 4, RING_BYTES);
}

CASE(relief_keeps_the_lines_of_a_writer_that_never_flushes)
{
    start_small_ring();
    log_set_relief(log_make_room);
    log_numbers(0, 10000, false);
    log_flush();
    assert_int_equal(counter.next, 10000);
    assert_string_equal(counter.other.text, "");
}

CASE(without_relief_a_flood_is_counted_and_leaves_room_for_the_verdict)
{
    struct message expected = {0};

    start_small_ring();
    for (unsigned i = 0; i < 1000; i++)
        log_note("%03u", i);
    log_line("verdict");
    log_flush();
    message_add(&expected, "verdict\n# PLUMB GAP lines=%u\n", 1000 - counter.next);
    assert_string_equal(counter.other.text, expected.text);
}

CASE(a_backlog_is_kept)
{
    start_small_ring();
    counter.sink.backlog = RING_BYTES * 29 / 32;
    log_numbers(0, 1000, true);
    assert_int_equal(counter.next, 1000);
    assert_true(log_end() - log_start() >= counter.sink.backlog);
}

CASE(a_screen_that_was_paused_too_long_is_told_what_it_missed)
{
    struct message expected = {0};
    size_t bytes;

    start_small_ring();
    counter.sink.draws_on_screen = true;
    log_pause_screen(true);
    log_numbers(0, 1000, true);
    log_pause_screen(false);
    counter.next = (unsigned)strtoul(log_read(log_start(), log_end(), &bytes) + 2, NULL, 10);
    message_add(&expected, "# PLUMB GAP bytes=%zu\n", log_start());
    log_flush();
    assert_string_equal(counter.other.text, expected.text);
    assert_int_equal(counter.next, 1000);
}

CASE(a_paused_screen_catches_up_and_holds_back_no_other_sink)
{
    struct recorder screen = {.sink = {.write = record, .draws_on_screen = true}};
    struct recorder file = {.sink.write = record};

    log_add_sink(&file.sink);
    assert_false(log_uses_screen());
    log_add_sink(&screen.sink);
    assert_true(log_uses_screen());
    log_pause_screen(true);
    log_line("a");
    log_flush();
    assert_int_equal(screen.calls, 0);
    assert_string_equal(file.text.text, "a\n");
    log_pause_screen(false);
    log_flush();
    assert_string_equal(screen.text.text, "a\n");
}

FIXTURE(.setup = start_log);
