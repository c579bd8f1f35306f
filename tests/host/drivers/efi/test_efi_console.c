#include "drivers/efi/console.h"

#include "tests/host/drivers/efi/fake_firmware.h"
#include "tests/host/expect.h"

#define QUEUE_BYTES 16

/* A screen and a serial port behind one console. As edk2's, the port sends late what failed. */
static struct model {
    char screen[8 * KIB];
    char wire[8 * KIB];
    char queue[QUEUE_BYTES + 1];
    size_t burst_bytes; /* the reader takes this much, and then rests */
    uint64_t rest_us;
    uint64_t now_us;
    uint64_t ready_us;
    EFI_STATUS status; /* while the port works */
} model;

static void append(char *text, size_t capacity, char character)
{
    if (strlen(text) + 1 < capacity)
        text[strlen(text)] = character;
}

static bool send_queue(void)
{
    while (model.queue[0] && model.now_us >= model.ready_us) {
        append(model.wire, sizeof(model.wire), model.queue[0]);
        memmove(model.queue, model.queue + 1, QUEUE_BYTES);
        if (strlen(model.wire) % model.burst_bytes == 0)
            model.ready_us = model.now_us + model.rest_us;
    }
    return !model.queue[0];
}

static EFI_STATUS EFIAPI output_string(SIMPLE_TEXT_OUTPUT_INTERFACE *console, CHAR16 *text)
{
    bool sent = true;

    (void)console;
    for (; *text; text++) {
        append(model.screen, sizeof(model.screen), (char)*text);
        if (sent)
            append(model.queue, sizeof(model.queue), (char)*text);
        sent = send_queue();
    }
    return sent ? model.status : EFI_DEVICE_ERROR;
}

static EFI_STATUS EFIAPI stall(UINTN microseconds)
{
    model.now_us += microseconds;
    return EFI_SUCCESS;
}

static void open_console(size_t burst_bytes, uint64_t rest_us)
{
    static SIMPLE_TEXT_OUTPUT_INTERFACE console = {.OutputString = output_string};

    fake_firmware_reset(NULL);
    assert_null(efi_console_open());
    model = (struct model){.burst_bytes = burst_bytes, .rest_us = rest_us};
    firmware.boot.Stall = stall;
    firmware.system.ConOut = &console;
    log_add_sink(efi_console_open());
}

/* But for empty lines. */
static void assert_shows_the_log(char *shown)
{
    char expected[sizeof(model.wire)] = "\r\n";

    for (const char *each = expect_log(); *each; each++) {
        if (*each == '\n')
            append(expected, sizeof(expected), '\r');
        append(expected, sizeof(expected), *each);
    }
    for (char *empty; (empty = strstr(shown, "\n\r\n"));)
        memmove(empty, empty + 2, strlen(empty + 2) + 1);
    if (shown[strlen(shown) - 1] == '\r')
        shown[strlen(shown) - 1] = '\0';
    assert_string_equal(shown, expected);
}

CASE(it_starts_on_a_fresh_line_and_ends_lines_in_crlf)
{
    open_console(1, 0);
    log_line("a");
    log_flush();
    log_line("b");
    log_line("c");
    log_flush();
    assert_string_equal(model.wire, "\r\na\r\nb\r\nc\r\n");
    assert_int_equal(model.now_us, 0);
}

CASE(a_slow_reader_and_the_screen_beside_it_get_each_character_once)
{
    static const uint64_t rests_us[] = {1, 30000, 1000000, 7000000};

    for (size_t i = 0; i < COUNT_OF(rests_us); i++) {
        for (size_t burst_bytes = 17; burst_bytes < 300; burst_bytes += 3) {
            open_console(burst_bytes, rests_us[i]);
            for (int number = 1; number < 12; number++) {
                log_line("not ok %d %*s", number, 4 * number * number, "name");
                log_flush();
            }
            log_flush();
            assert_shows_the_log(model.wire);
            assert_shows_the_log(model.screen);
            assert_contains(expect_log(), "stalled with EFI_DEVICE_ERROR");
            assert_null(strstr(strstr(expect_log(), "stalled") + 1, "stalled"));
        }
    }
}

CASE(a_dead_port_costs_one_bounded_wait)
{
    open_console(5, UINT32_MAX);
    for (int i = 0; i < 50; i++) {
        log_line("ok %d", i);
        log_flush();
    }
    assert_in_range(model.now_us, 5000000, 10000000);
    assert_contains(expect_log(), "OutputString returned EFI_DEVICE_ERROR (0x8000000000000007)");
    assert_contains(expect_log(), "firmware's console stops here");
}

CASE(a_warning_is_no_failure_and_a_refusal_is_not_waited_for)
{
    open_console(1, 0);
    model.status = EFI_WARN_UNKNOWN_GLYPH;
    log_line("a");
    log_flush();
    assert_string_equal(expect_log(), "a\n");

    model.status = EFI_UNSUPPORTED;
    log_line("b");
    log_flush();
    assert_contains(expect_log(), "firmware's console stops here");
    assert_int_equal(model.now_us, 0);
}
