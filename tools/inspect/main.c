/* plumb-inspect: what the image would make of a recorded machine. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/console/log.h"
#include "tools/inspect/input.h"
#include "tools/inspect/mappings.h"
#include "tools/inspect/recording.h"
#include "tools/inspect/report.h"

#define EXIT_BAD_INPUT 1
#define EXIT_USAGE 2
#define DEFAULT_PAGING "4level"

static const char help[] =
    "Usage: plumb-inspect [--json] [--paging=FORMAT] acpi|pci|memmap|dtb PATH\n"
    "Prints what the Plumb image would make of a recorded machine.\n"
    "\n"
    "  acpi PATH        a folder of binary tables, or acpidump's text\n"
    "  pci PATH         the output of lspci -x, -xxx or -xxxx\n"
    "  memmap PATH      the output of the UEFI shell's memmap\n"
    "  dtb PATH         a binary device tree\n"
    "\n"
    "  --json           print JSON\n"
    "  --paging=FORMAT  for memmap: 4level (the default), 5level, 4k, 16k or 64k\n"
    "  --help, --version\n"
    "\n"
    "Notes and errors go to standard error. The exit status is 1 for bad input and\n"
    "2 for bad usage.";

static const struct command {
    const char *name;
    enum error (*read)(struct platform *platform, const char *path);
    void (*report)(struct output *output, const struct platform *platform);
    bool maps_ram;
} commands[] = {
    {"acpi", recording_read_acpi, report_machine, false},
    {"pci", recording_read_pci, report_functions, false},
    {"memmap", recording_read_memmap, report_memory, true},
    {"dtb", recording_read_dtb, report_machine, false},
};

struct request {
    const struct command *command;
    const char *path;
    const struct paging_format *format;
    bool json;
};

static _Noreturn PRINTF_LIKE(1, 2) void exit_with_usage_error(const char *format, ...)
{
    va_list arguments;

    fputs("plumb-inspect: ", stderr);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputs(" (see --help)\n", stderr);
    exit(EXIT_USAGE);
}

static _Noreturn void exit_with_text(const char *text)
{
    puts(text);
    exit(EXIT_SUCCESS);
}

static void parse_option(struct request *request, const char *option)
{
    if (strcmp(option, "--help") == 0 || strcmp(option, "-h") == 0) {
        exit_with_text(help);
    } else if (strcmp(option, "--version") == 0) {
        exit_with_text("plumb-inspect " PLUMB_VERSION);
    } else if (strcmp(option, "--json") == 0) {
        request->json = true;
    } else if (scan_literal(&option, "--paging=")) {
        request->format = paging_format_named(option);
        if (!request->format)
            exit_with_usage_error("unknown paging format '%s'", option);
    } else {
        exit_with_usage_error("unknown option '%s'", option);
    }
}

static const struct command *command_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    }
    exit_with_usage_error("expected acpi, pci, memmap or dtb, not '%s'", name);
}

static struct request parse_arguments(int count, char **arguments)
{
    struct request request = {0};

    for (int i = 1; i < count; i++) {
        if (arguments[i][0] == '-')
            parse_option(&request, arguments[i]);
        else if (!request.command)
            request.command = command_named(arguments[i]);
        else if (!request.path)
            request.path = arguments[i];
        else
            exit_with_usage_error("unexpected argument '%s'", arguments[i]);
    }
    if (!request.command)
        exit_with_usage_error("expected acpi, pci, memmap or dtb, and a path");
    if (!request.path)
        exit_with_usage_error("%s needs a path", request.command->name);
    if (request.format && !request.command->maps_ram)
        exit_with_usage_error("--paging applies only to memmap");
    if (!request.format)
        request.format = paging_format_named(DEFAULT_PAGING);
    return request;
}

static enum error print_document(const struct request *request, const struct platform *platform,
                                 struct mappings *mappings)
{
    struct output output;

    output_begin(&output, request->json);
    request->command->report(&output, platform);
    enum error error = mappings ? mappings_report(mappings, &output) : OK;
    if (platform->function_count)
        error = report_inventory(&output, platform);
    output_end(&output);
    return error;
}

/* Builds first, so that a failure leaves no half document on standard output. */
static enum error print_with_mappings(const struct request *request,
                                      const struct platform *platform)
{
    const struct input input = {.path = request->path};
    struct mappings mappings;
    struct phys_range culprit;

    enum error error = mappings_build(&mappings, &platform->memory, request->format, &culprit);
    if (error != OK)
        return input_fail(&input, error, "%s paging cannot map the RAM at 0x%" PRIx64,
                          request->format->name, culprit.base.value);

    error = print_document(request, platform, &mappings);
    enum error free_error = mappings_free(&mappings);
    if (error == OK)
        error = free_error;
    return error == OK ? OK : input_fail(&input, error, "cannot walk the page tables");
}

static enum error inspect(const struct request *request, struct platform *platform)
{
    enum error error = request->command->read(platform, request->path);
    size_t note_bytes;
    const char *notes = log_text(&note_bytes);

    fwrite(notes, 1, note_bytes, stderr);
    TRY(error);
    if (request->command->maps_ram)
        return print_with_mappings(request, platform);
    error = print_document(request, platform, NULL);
    if (error != OK)
        return input_fail(&(struct input){.path = request->path}, error,
                          "cannot finish the report");
    return OK;
}

int main(int count, char **arguments)
{
    static char log_buffer[64 * KIB];
    struct request request = parse_arguments(count, arguments);
    struct platform platform = {0};

    log_init(log_buffer, sizeof(log_buffer));
    enum error error = inspect(&request, &platform);
    platform_free(&platform);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "plumb-inspect: cannot write the output (%s)\n", strerror(errno));
        return EXIT_FAILURE;
    }
    return error == OK ? EXIT_SUCCESS : EXIT_BAD_INPUT;
}
