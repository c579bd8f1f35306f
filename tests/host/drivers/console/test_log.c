#include "drivers/console/log.h"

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
    size_t bytes;

    log_line("%*s", LOG_LINE_BYTES - 1, "end");
    assert_string_equal(log_text(&bytes) + LOG_LINE_BYTES - 4, "end\n");
    log_line("%*s", LOG_LINE_BYTES, "end");
    assert_string_equal(log_text(&bytes) + 2 * LOG_LINE_BYTES - 5, " ...\n");
    assert_int_equal(bytes, 2 * LOG_LINE_BYTES);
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

CASE(a_flood_of_notes_leaves_room_for_the_verdict)
{
    for (unsigned i = 0; i < 100000; i++)
        log_note("noise");
    log_line("verdict");
    assert_contains(expect_log(),
                    "# noise\n# the log is nearly full: only results follow\nverdict\n");
}

CASE(a_full_log_holds_only_whole_lines)
{
    static char buffer[9];
    size_t bytes;

    log_init(buffer, sizeof(buffer));
    log_line("abcd");
    log_line("efg");
    log_line("hi");
    log_line("%s", "");
    assert_memory_equal(log_text(&bytes), "abcd\nhi\n", 8);
    assert_int_equal(bytes, 8);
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
