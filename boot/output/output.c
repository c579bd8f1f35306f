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

struct log_sink *output_console(void)
{
    return console;
}

enum error output_open_log_file(const struct options *options, struct message *problem)
{
    struct message refusal = {0}, why = {0};

    if (options->log_path)
        file = efi_log_file_open(options->log_path, &refusal);
    /* The default name then takes the usage error. */
    if (!file && !options->no_log_file)
        file = efi_log_file_open(NULL, &why);
    if (file) {
        log_add_sink(file);
        log_note("log file: %s", file->name);
    } else if (why.text[0]) {
        log_note("no log file: %s", why.text);
    }
    if (!refusal.text[0])
        return OK;
    message_start(problem, "--out=", options->log_path);
    message_add(problem, "cannot write the log there: %s", refusal.text);
    return ERR_INVALID;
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
