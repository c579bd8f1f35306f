#include "drivers/console/efi_console.h"

#include "arch/cpu.h"
#include "drivers/platform/efi.h"

struct console_write {
    const char *text;
    size_t bytes;
    enum error error;
};

static bool on_fresh_line;

static enum error output(CHAR16 *text)
{
    SIMPLE_TEXT_OUTPUT_INTERFACE *console = efi.system->ConOut;

    return efi_check("OutputString", console->OutputString(console, text));
}

static enum error output_lines(const char *text, size_t bytes)
{
    CHAR16 line[LOG_LINE_BYTES + 2];
    size_t length = 0;

    /* The cursor's column does not tell: escape codes may precede it on a serial line. */
    if (!on_fresh_line)
        TRY(output((CHAR16[]){'\r', '\n', 0}));
    on_fresh_line = true;

    for (size_t i = 0; i < bytes; i++) {
        if (text[i] == '\n')
            line[length++] = '\r';
        line[length++] = (uint8_t)text[i];
        if (text[i] == '\n' || length == LOG_LINE_BYTES) {
            line[length] = 0;
            length = 0;
            TRY(output(line));
        }
    }
    return OK;
}

static void write_in_firmware(void *argument)
{
    struct console_write *write = argument;

    write->error = output_lines(write->text, write->bytes);
}

static enum error write_lines(struct log_sink *sink, const char *text, size_t bytes)
{
    struct console_write write = {.text = text, .bytes = bytes};

    (void)sink;
    if (!efi.boot)
        return ERR_UNSUPPORTED;
    cpu_call_firmware(write_in_firmware, &write);
    return write.error;
}

struct log_sink *efi_console_open(void)
{
    static struct log_sink sink = {
        .name = "firmware's console", .write = write_lines, .draws_on_screen = true};

    on_fresh_line = false;
    return efi.system->ConOut ? &sink : NULL;
}
