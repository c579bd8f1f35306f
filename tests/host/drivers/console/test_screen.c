/* The framebuffer, its text and the verdict, read back through a font that spells each code. */
#include "drivers/console/framebuffer.h"

#include "arch/io.h"
#include "arch/lib/message.h"
#include "boot/output/dashboard.h"
#include "boot/output/verdict.h"
#include "tests/host/harness/records.h"

#define BASE 0x80000000
#define WIDTH 483
#define HEIGHT 330
#define STRIDE 500
#define UNTOUCHED 0xcc

#define GLYPH(code) \
    {               \
        (code)      \
    }
#define GLYPHS_5(code) \
    GLYPH(code), GLYPH((code) + 1), GLYPH((code) + 2), GLYPH((code) + 3), GLYPH((code) + 4)
#define GLYPHS_19(code)                                                              \
    GLYPHS_5(code), GLYPHS_5((code) + 5), GLYPHS_5((code) + 10), GLYPH((code) + 15), \
        GLYPH((code) + 16), GLYPH((code) + 17), GLYPH((code) + 18)

/* A glyph's top row is its place in the font, and the rest is paper. */
const uint8_t font_glyphs[FONT_GLYPHS][FONT_HEIGHT] = {GLYPHS_19(0), GLYPHS_19(19), GLYPHS_19(38),
                                                       GLYPHS_19(57), GLYPHS_19(76)};

static uint8_t memory[HEIGHT * STRIDE * 4];
static struct framebuffer framebuffer;

static void on_write(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                     uint64_t value)
{
    (void)io;
    assert_true(!port && address - BASE + bytes <= framebuffer.memory.bytes);
    assert_true((address - BASE) / framebuffer.pixel_bytes % STRIDE < WIDTH);
    memcpy(memory + (address - BASE), &value, bytes);
}

static enum error start_with(uint32_t red, uint32_t green, uint32_t blue, uint32_t unused,
                             uint64_t pixel_bytes)
{
    /* With no way to read, which a framebuffer never is. */
    static struct host_io io = {.write = on_write};

    host_io = &io;
    memset(memory, UNTOUCHED, sizeof(memory));
    framebuffer = (struct framebuffer){.screen = {.width = WIDTH, .height = HEIGHT},
                                       .memory = {paddr(BASE), HEIGHT * STRIDE * pixel_bytes},
                                       .stride_pixels = STRIDE,
                                       .masks = {red, green, blue, unused}};
    return framebuffer_start(&framebuffer);
}

static int start(void **state)
{
    (void)state;
    assert_int_equal(start_with(0xff0000, 0xff00, 0xff, 0xff000000, 4), OK);
    return screen_clear(&framebuffer.screen);
}

static uint32_t pixel_at(size_t x, size_t y)
{
    uint32_t pixel = 0;

    memcpy(&pixel, memory + (y * STRIDE + x) * framebuffer.pixel_bytes, framebuffer.pixel_bytes);
    return pixel;
}

static const char *text_at(size_t row, size_t size)
{
    static char text[WIDTH / FONT_WIDTH + 1];
    size_t y = row * FONT_HEIGHT;
    size_t length = 0;

    for (size_t i = 0; i < WIDTH / FONT_WIDTH / size; i++) {
        uint8_t code = 0;

        for (size_t bit = 0; bit < FONT_WIDTH; bit++)
            code =
                code << 1 | (pixel_at((i * FONT_WIDTH + bit) * size, y) != pixel_at(0, y + size));
        text[i] = (char)(' ' + code);
        length = code ? i + 1 : length;
    }
    text[length] = '\0';
    return text + strspn(text, " ");
}

static void show(const char *lines)
{
    assert_int_equal(framebuffer.screen.sink.write(&framebuffer.screen.sink, lines, strlen(lines)),
                     OK);
}

CASE(colours_follow_the_masks)
{
    const struct screen_style red = {COLOUR_BLACK, COLOUR_RED, 1};

    assert_int_equal(start_with(0xff, 0xff00, 0xff0000, 0, 3), OK);
    assert_int_equal(screen_draw(&framebuffer.screen, 1, "a", 1, red), OK);
    assert_int_equal(pixel_at(WIDTH - 1, FONT_HEIGHT), 0x565fff);
    assert_int_equal(start_with(0xf800, 0x7e0, 0x1f, 0, 2), OK);
    assert_int_equal(screen_draw(&framebuffer.screen, 1, "a", 1, red), OK);
    assert_int_equal(pixel_at(WIDTH - 1, FONT_HEIGHT), 31 << 11 | 23 << 5 | 10);
    assert_string_equal(text_at(1, 1), "a");

    assert_int_equal(start_with(0xff, 0xff00, 0xff0000, 0xff000000, 3), ERR_MALFORMED);
    assert_int_equal(start_with(0xff, 0, 0xff0000, 0, 4), ERR_MALFORMED);
}

CASE(long_lines_wrap_and_a_full_screen_starts_again_at_the_top)
{
    assert_int_equal(pixel_at(WIDTH - 1, HEIGHT - 1), 0);
    show("0123456789012345678901234567890123456789012345678901234567890123\n\nthird\n");
    assert_string_equal(text_at(1, 1), "0123");
    assert_string_equal(text_at(3, 1), "third");
    for (unsigned row = 4; row < framebuffer.screen.rows; row++)
        show("filler\n");
    show("new\n");
    assert_string_equal(text_at(0, 1), "new");
    assert_string_equal(text_at(1, 1), "");
    assert_string_equal(text_at(3, 1), "third");
}

static void draw_verdict(const struct results *results, const char *title, enum colour colour)
{
    const struct verdict_panel panel = {results, {"", "", "", ""}, "footer", false};

    assert_int_equal(verdict_draw(&framebuffer.screen, 0, &panel), OK);
    assert_string_equal(text_at(0, 3), title);
    assert_int_equal(pixel_at(WIDTH - 1, 1), colour);
}

CASE(the_verdict_is_one_runs)
{
    struct results old, results;

    expect_fresh_log();
    recorder_begin(&old, 1);
    record_test("old", OUTCOME_FAIL, "");
    recorder_end();
    recorder_begin(&results, 1);
    record_test("a", OUTCOME_PASS, "");
    draw_verdict(&results, "Plumb: INCOMPLETE", COLOUR_RED);
    recorder_end();
    draw_verdict(&results, "Plumb: PASSED", COLOUR_GREEN);
    assert_string_equal(text_at(4, 1), "pass=1 fail=0 skip=0");
    assert_string_equal(text_at(5, 1), "");
    recorder_refuse(&results, "--x: unknown");
    draw_verdict(&results, "Plumb: USAGE ERROR", COLOUR_YELLOW);
    assert_string_equal(text_at(5, 1), "plumb: --x: unknown");
}

CASE(failures_get_their_cause_as_far_as_they_fit)
{
    struct results results;

    expect_fresh_log();
    recorder_begin(&results, 12);
    record_test("a", OUTCOME_FAIL, "one");
    for (unsigned i = 2; i <= 12; i++)
        record_test("b", OUTCOME_FAIL, "");
    recorder_end();
    draw_verdict(&results, "Plumb: FAILED", COLOUR_RED);
    assert_string_equal(text_at(5, 1), "a: one");
    assert_string_equal(text_at(12, 1), "b");
    assert_string_equal(text_at(13, 1), "4 more lines are in the log");
    assert_string_equal(text_at(14, 1), "footer");
}

CASE(a_bars_answers_lead_and_wrap_but_leave_room_for_a_failure)
{
    struct results results;
    struct message evidence = {0};

    for (unsigned i = 0; i < framebuffer.screen.columns / 5; i++)
        message_add(&evidence, " word");
    expect_fresh_log();
    recorder_begin(&results, 1);
    record_test("a", OUTCOME_FAIL, "one");
    for (unsigned i = 0; i < 3 * BAR_QUESTION_COUNT; i++)
        recorder_add((struct record){RECORD_BAR_ANSWER, .name = "01.0/2",
                                     .text = i ? "why" : evidence.text + 1,
                                     .value = BAR_VALUE(i % 3, i ? BAR_TRAPPED : BAR_YES)});
    recorder_end();
    draw_verdict(&results, "Plumb: FAILED", COLOUR_RED);
    assert_string_equal(text_at(5, 1), "BAR 01.0/2");
    assert_contains(text_at(6, 1), "data intact: yes; word word");
    assert_int_equal(strncmp(text_at(7, 1), "word word", 9), 0);
    assert_string_equal(text_at(8, 1), "memory type in effect: trapped; why");
    assert_string_equal(text_at(9, 1), "a: one");
}

CASE(a_failures_diagnosis_comes_before_its_source_position)
{
    struct results results;

    expect_fresh_log();
    recorder_begin(&results, 2);
    record_test("a", OUTCOME_FAIL, "wc/x.c:12: torn: a block");
    record_test("b", OUTCOME_FAIL, "CPU 1: 12: gone");
    recorder_end();
    draw_verdict(&results, "Plumb: FAILED", COLOUR_RED);
    assert_string_equal(text_at(5, 1), "a: torn: a block (wc/x.c:12)");
    assert_string_equal(text_at(6, 1), "b: CPU 1: 12: gone");
}

static struct dashboard dashboard = {.machine = {"Acme", "2 CPUs"}};

static void draw_status(const struct status *status)
{
    struct status fixed = *status;

    fixed.elapsed_us = 3723000000;
    dashboard.status = &fixed;
    assert_int_equal(dashboard_draw(&framebuffer.screen, &dashboard), OK);
}

CASE(a_soak_shows_its_time_its_groups_and_each_tests_first_failure)
{
    struct plan_case cases[] = {{.name = "mm.a"}, {.name = "mm.b"}, {.name = "wc.c"}};

    status_begin(&(struct plan){cases, .count = 3}, 7200000000, draw_status);
    for (uint64_t round = 0; round < 4; round++) {
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            struct ending ending = {.outcome = round && i == 2 ? OUTCOME_FAIL : OUTCOME_PASS};

            status_begin_case(i, round);
            assert_string_equal(text_at(0, 3), round < 2 ? "Plumb: SOAKING" : "Plumb: FAILING");
            message_add(&ending.cause, "x.c:1: round %u", (unsigned)round);
            status_end_case(&ending);
        }
    }
    status_progress(1, 4);
    assert_string_equal(text_at(4, 1), "Acme");
    assert_contains(text_at(7, 1), "[##########..........]  1:02:03 gone, 0:57:57 left");
    assert_contains(text_at(8, 1), "round 4, test 3 of 3");
    assert_contains(text_at(9, 1), "[#####...............]  wc.c, 25%");
    assert_string_equal(text_at(12, 1), "mm                  8       0      0    0");
    assert_string_equal(text_at(13, 1), "wc                  1       3      0    0");
    assert_string_equal(text_at(15, 1), "wc.c, in round 2 and 2 more: round 1 (x.c:1)");
}

FIXTURE(.setup = start);
