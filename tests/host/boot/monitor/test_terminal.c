/* The monitor's line editor and pager, against a terminal that keeps what a person would see. */
#include "boot/monitor/editor.h"
#include "boot/monitor/terminal.h"
#include "tests/host/expect.h"

#define UP "\x80"
#define DOWN "\x81"
#define RIGHT "\x82"
#define LEFT "\x83"
#define HOME "\x84"
#define DELETE "\x86"
#define PAUSE "\x87" /* nothing is typed until the monitor waits */
#define LOST "\x88"
#define QUIET "\x89" /* one wait goes by with no key */

static struct {
    const char *keys;
    char row[2 * EDITOR_LINE_BYTES], last_row[2 * EDITOR_LINE_BYTES];
    size_t column;
    unsigned rows, questions;
} seen;
static struct editor editor;

static int read_key(uint64_t wait_us)
{
    seen.keys += *seen.keys == *PAUSE && wait_us;
    assert_true(*seen.keys || !wait_us);
    if (!*seen.keys || *seen.keys == *PAUSE)
        return KEY_NONE;

    int key = (uint8_t)*seen.keys++;
    if (key == (uint8_t)*LOST || key == (uint8_t)*QUIET)
        return key == (uint8_t)*LOST ? KEY_LOST : KEY_NONE;
    return key >= (uint8_t)*UP && key < (uint8_t)*PAUSE ? KEY_UP + key - (uint8_t)*UP : key;
}

static enum error show(struct log_sink *sink, const char *text, size_t bytes)
{
    (void)sink;
    seen.questions += strncmp(text, "-- more", 7) == 0;
    for (const char *end = text + bytes; text < end; text++) {
        if (*text == '\n') {
            for (size_t i = strlen(seen.row); i && seen.row[i - 1] == ' ';)
                seen.row[--i] = '\0';
            memcpy(seen.last_row, seen.row, sizeof(seen.row));
            memset(seen.row, 0, sizeof(seen.row));
            seen.rows++;
        }
        if (*text == '\n' || *text == '\r')
            seen.column = 0;
        else if (*text == '\b')
            seen.column--;
        else
            seen.row[seen.column++] = *text;
    }
    return OK;
}

static struct log_sink console = {.name = "the console"};

static void stay_alive(void)
{
}

static int start(void **state)
{
    (void)state;
    memset(&seen, 0, sizeof(seen));
    memset(&editor, 0, sizeof(editor));
    console.write = show;
    expect_fresh_log();
    log_add_sink(&console);
    terminal_open((struct terminal_link){read_key, &console, stay_alive});
    return 0;
}

/* What is obeyed must be what the terminal shows. */
static void expect_line(const char *keys, const char *line)
{
    seen.keys = keys ? keys : seen.keys;
    assert_int_equal(editor_read(&editor, ">"), OK);
    assert_string_equal(editor.line, line);
    assert_string_equal(seen.last_row + 1, line);
}

CASE(the_line_is_what_the_terminal_shows)
{
    expect_line("rad" LEFT LEFT "e" RIGHT RIGHT RIGHT "8\r", "read8");
    expect_line("\bab\x7f"
                "cd" DELETE HOME LEFT DELETE "x\r",
                "xc");
    expect_line("one two  \x17three\r", "one three");
    expect_line("abcdef" LEFT LEFT LEFT "\x0b\x01<\x05>\r", "<abc>");
    expect_line("wrong\x15"
                "also\x03right\r",
                "right");
    expect_line("0x1\xc2\xa0"
                "0\tz\r",
                "0x1??0 z");
}

CASE(history_has_each_line_once_and_only_the_latest)
{
    expect_line("first line\r", "first line");
    expect_line("b\r\n", "b");
    expect_line(UP "\r", "b");
    expect_line(UP UP UP UP DOWN "2\r", "b2");
    expect_line(UP DOWN DOWN "\r", "");

    struct message keys = {0};
    for (unsigned i = 0; i < EDITOR_HISTORY + 3; i++) {
        expect_line((char[]){(char)('A' + i), '\n', 0}, (char[]){(char)('A' + i), 0});
        message_add(&keys, UP);
    }
    assert_false(editor.ended_by_cr);
    message_add(&keys, "\r");
    expect_line(keys.text, "D");
}

CASE(a_line_that_lost_characters_is_not_obeyed)
{
    struct message keys = {0};

    message_add(&keys, "%0*d\b\r%0*d\x15ok\r\x04", EDITOR_LINE_BYTES, 1, EDITOR_LINE_BYTES, 1);
    seen.keys = keys.text;
    assert_int_equal(editor_read(&editor, ">"), ERR_TOO_LARGE);
    expect_line(NULL, "ok");
    assert_int_equal(editor_read(&editor, ">"), ERR_ABORTED);
}

CASE(after_an_overrun_nothing_that_was_sent_ahead_is_obeyed)
{
    seen.keys = "a\nb\n" LOST "c\nwrite8 0:1.0/0+8 1\n" QUIET UP "ok\n";
    assert_null(terminal_stop_key());
    assert_int_equal(editor_read(&editor, ">"), ERR_MALFORMED);
    expect_line(NULL, "ok");

    seen.keys = "write8 0:1.0/0+1" LOST "0 1\n" QUIET;
    assert_int_equal(editor_read(&editor, ">"), ERR_MALFORMED);
}

CASE(a_stop_key_cancels_what_was_typed_ahead)
{
    seen.keys = "write8 0:1.0/0 1\n\x03ok\n";
    assert_string_equal(terminal_stop_key(), "Ctrl-C");
    expect_line(NULL, "ok");
}

CASE(a_line_that_ends_a_loop_stays_whole)
{
    seen.keys = "#write8 0:1.0/0 1\n";
    assert_true(terminal_take_key());
    expect_line(NULL, "#write8 0:1.0/0 1");
}

static void expect_rows(bool paged, const char *keys, unsigned rows, unsigned questions)
{
    seen.keys = keys;
    seen.rows = seen.questions = 0;
    terminal_begin_output(paged);
    for (unsigned i = 0; i < 100; i++)
        terminal_print("%u", i);
    assert_int_equal(seen.rows, rows);
    assert_int_equal(seen.questions, questions);
}

CASE(output_pauses_for_a_person_and_not_for_a_script)
{
    expect_rows(true, PAUSE " " PAUSE "\r" PAUSE "q", 2 * TERMINAL_PAGE_ROWS + 1, 3);
    assert_string_equal(seen.last_row, "46");
    expect_rows(false, "", 100, 0);
    expect_rows(false, "\x03", TERMINAL_PAGE_ROWS, 0);
    expect_rows(true, PAUSE "pci\r", 100, 1);
    expect_line(NULL, "pci");
}

CASE(the_log_gets_a_typed_line_and_the_console_does_not_get_it_twice)
{
    expect_line("pci\r", "pci");
    terminal_record(">", editor.line);
    assert_string_equal(expect_log(), ">pci\n");
    assert_int_equal(seen.rows, 1);

    /* The LF of that line's CR LF does not stop a loop. */
    seen.keys = "\n" PAUSE;
    assert_false(terminal_take_key());
    seen.keys = "x";
    assert_true(terminal_take_key());
}

static enum error break_down(struct log_sink *sink, const char *text, size_t bytes)
{
    assert_true(sink && text && bytes);
    return ERR_TIMEOUT;
}

CASE(a_console_that_fails_ends_the_session)
{
    console.write = break_down;
    assert_int_equal(editor_read(&editor, ">"), ERR_ABORTED);
    assert_true(terminal_is_lost());
}

FIXTURE(.setup = start);
