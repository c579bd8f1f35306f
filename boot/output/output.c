#include "boot/output/output.h"

#include "drivers/efi/console.h"
#include "drivers/efi/log_file.h"

static struct log_sink *console;
static struct log_sink *file;

void output_use_firmware_console(void)
{
    if (console)
        return;
    console = efi_console_open();
    if (console)
        log_add_sink(console);
}

void output_open_log_file(const struct options *options)
{
    file = options->no_log_file ? NULL : efi_log_file_open(options->log_path);
    if (file) {
        log_add_sink(file);
        log_note("log file: %s", file->name);
    }
}

const char *output_log_path(void)
{
    return file ? file->name : NULL;
}

void output_close(void)
{
    log_flush();
    efi_log_file_close();
}

void output_leave_firmware(void)
{
    output_close();
    if (console)
        log_remove_sink(console);
    console = NULL;
}
