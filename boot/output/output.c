#include "boot/output/output.h"

#include <string.h>

#include "arch/trap.h"
#include "boot/efi/services.h"
#include "boot/output/display.h"
#include "boot/output/saved_log.h"
#include "drivers/efi/console.h"
#include "drivers/efi/log_file.h"
#include "drivers/pci/inventory.h"

static struct log_sink *console;
static struct log_sink *file;
static struct uart uart;
static bool uart_in_use;

void output_use_firmware_console(void)
{
    if (console || !efi.boot)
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

/* For someone at the screen, who will see nothing more. It bypasses the log. */
static void announce(const struct uart_spec *spec)
{
    struct log_sink *screen = efi_console_open();
    struct message line = {0};

    message_add(&line, "# leaving boot services; the log goes to the %s\n",
                uart_describe(spec).text);

    enum error error = screen ? screen->write(screen, line.text, strlen(line.text)) : OK;
    if (error != OK)
        log_note("firmware's console failed: %s", error_text(error));
}

static void note_line(void *context, const char *text)
{
    (void)context;
    log_note("%s", text);
}

/* The file may be all that anyone gets of this run. */
static void leave_record(const struct platform *platform)
{
    struct pci_tree tree;
    enum error error = pci_tree_build(&tree, platform->functions, platform->function_count);

    if (error == OK) {
        pci_inventory_print(&tree, &(struct pci_printer){.print = note_line});
        pci_tree_free(&tree);
    } else {
        log_note("no PCI inventory before the takeover: %s", error_text(error));
    }
    log_note("a log that ends here is incomplete: the results come after the takeover");
}

enum error output_take_over(const struct console_choice *choice, const struct platform *platform)
{
    enum error uart_error = uart_open(&uart, &choice->uart);
    struct log_sink *keepsake = keepsake_open();

    if (uart_error == OK)
        uart_error = console_enable(choice);
    if (uart_error == OK) {
        announce(&choice->uart);
    } else {
        output_use_firmware_console();
        log_note("no UART: %s; %s", error_text(uart_error),
                 display_is_prepared() ? "the log goes on on the screen"
                                       : "nothing more will be shown unless --console names one");
    }
    if (file)
        leave_record(platform);
    log_note("leaving boot services, and with them the log file");
    log_flush();
    efi_log_file_close();
    if (console)
        log_remove_sink(console);

    enum error error = efi_exit_boot_services();
    if (!efi.boot && keepsake)
        log_add_sink(keepsake);
    if (efi.boot) {
        console = NULL;
        output_use_firmware_console();
    } else if (uart_error == OK) {
        log_add_sink(&uart.sink);
        uart_in_use = true;
    }
    return error;
}

static void touch_uart(void *argument)
{
    (void)argument;
    /* A UART that merely does not answer is dropped by its first write. */
    (void)uart_drain(&uart);
}

void output_check_uart(void)
{
    struct fault fault;

    if (!uart_in_use || cpu_probe(touch_uart, NULL, &fault) == OK)
        return;
    log_remove_sink(&uart.sink);
    uart_in_use = false;
    log_note("output to the UART stops here: reading it faults");
}

void output_close(void)
{
    log_flush();
    if (efi.boot)
        efi_log_file_close();

    enum error error = uart_in_use ? uart_drain(&uart) : OK;
    uart_in_use = false;
    if (error != OK) {
        log_note("the UART did not drain: %s", error_text(error));
        log_flush();
    }
}
