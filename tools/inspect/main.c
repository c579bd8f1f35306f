/* plumb-inspect: what the image would make of a recorded machine. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/console/log.h"
#include "tools/inspect/gate.h"
#include "tools/inspect/input.h"
#include "tools/inspect/mappings.h"
#include "tools/inspect/recording.h"
#include "tools/inspect/report.h"

#define EXIT_BAD_INPUT 1
#define EXIT_USAGE 2
#define MAX_ARGUMENTS 1024
#define DEFAULT_PAGING "4level"

static const char help[] =
    "Usage: plumb-inspect [--json] [OPTION...] acpi|pci|memmap|dtb PATH\n"
    "Prints what the Plumb image would make of a recorded machine.\n"
    "\n"
    "  acpi PATH        a folder of binary tables, or acpidump's text\n"
    "  pci PATH         the output of lspci -x, -xxx or -xxxx\n"
    "  memmap PATH      the output of the UEFI shell's memmap\n"
    "  dtb PATH         a binary device tree\n"
    "\n"
    "  --json           print JSON\n"
    "  --paging=FORMAT  for memmap: 4level (the default), 5level, 4k, 16k or 64k\n"
    "  --bar=DEVICE/N[@OFFSET+LENGTH][:memory|:force], --device=DEVICE, --bind=DEVICE/N:DRIVER\n"
    "                   for pci: ask the write gate, as the image would\n"
    "  --help, --version\n"
    "\n"
    "Notes and errors go to standard error. The exit status is 1 for bad input and\n"
    "2 for bad usage or a refused grant.";

struct request {
    const struct command *command;
    const char *path;
    const struct paging_format *format;
    struct gate_requests gate;
    bool json;
};

struct command {
    const char *name;
    enum error (*read)(struct platform *platform, const char *path);
    /* Explains its own failure. It checks what it can before it starts the document. */
    enum error (*print)(const struct request *request, const struct platform *platform);
};

static enum error print_machine(const struct request *request, const struct platform *platform)
{
    struct output output;

    output_begin(&output, request->json);
    report_machine(&output, platform);
    output_end(&output);
    return OK;
}

static enum error print_pci(const struct request *request, const struct platform *platform)
{
    struct message refusal;
    struct output output;
    struct gate gate;
    enum error error = gate_open(&gate, platform, request->gate, &refusal);

    if (error == OK) {
        output_begin(&output, request->json);
        report_functions(&output, platform);
        error = report_inventory(&output, platform);
        gate_report(&gate, &output);
        output_end(&output);
    }
    gate_close(&gate);
    if (error == ERR_DENIED)
        fprintf(stderr, "plumb-inspect: %s\n", refusal.text);
    else if (error != OK)
        input_fail(&(struct input){.path = request->path}, error, "cannot finish the report");
    return error;
}

static enum error print_memory(const struct request *request, const struct platform *platform)
{
    const struct input input = {.path = request->path};
    const struct mm_layout layout = {.ram = platform->memory.ram,
                                     .ram_count = platform->memory.ram_count};
    struct mappings mappings;
    struct phys_range culprit;
    struct output output;

    enum error error = mappings_build(&mappings, &layout, request->format, &culprit);
    if (error != OK)
        return input_fail(&input, error, "%s paging cannot map the RAM at 0x%" PRIx64,
                          request->format->name, culprit.base.value);

    output_begin(&output, request->json);
    report_memory(&output, platform);
    error = mappings_report(&mappings, &output);
    output_end(&output);
    error = error_first(error, mappings_free(&mappings));
    return error == OK ? OK : input_fail(&input, error, "cannot walk the page tables");
}

static const struct command commands[] = {
    {"acpi", recording_read_acpi, print_machine},
    {"pci", recording_read_pci, print_pci},
    {"memmap", recording_read_memmap, print_memory},
    {"dtb", recording_read_dtb, print_machine},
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
    struct gate_requests *gate = &request->gate;
    const char *whole = option;
    enum error error = OK;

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
    } else if (scan_literal(&option, "--bar=")) {
        error = grant_parse(option, &gate->bars[gate->bar_count++]);
    } else if (scan_literal(&option, "--device=")) {
        error = grant_parse_device(option, false, &gate->devices[gate->device_count++]);
    } else if (scan_literal(&option, "--bind=")) {
        error = grant_parse_device(option, true, &gate->devices[gate->device_count++]);
    } else {
        exit_with_usage_error("unknown option '%s'", option);
    }
    if (error != OK)
        exit_with_usage_error("%s: %s", whole, error_text(error));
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
    static struct grant_request bars[MAX_ARGUMENTS];
    static struct device_request devices[MAX_ARGUMENTS];
    struct request request = {.gate = {.bars = bars, .devices = devices}};

    if (count > MAX_ARGUMENTS)
        exit_with_usage_error("more than %d arguments", MAX_ARGUMENTS);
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
    if (request.format && request.command->print != print_memory)
        exit_with_usage_error("--paging applies only to memmap");
    if (request.gate.bar_count + request.gate.device_count && request.command->print != print_pci)
        exit_with_usage_error("--bar, --device and --bind apply only to pci");
    if (!request.format)
        request.format = paging_format_named(DEFAULT_PAGING);
    return request;
}

static enum error write_notes(struct log_sink *sink, const char *text, size_t bytes)
{
    (void)sink;
    fwrite(text, 1, bytes, stderr);
    return OK;
}

static int inspect(const struct request *request, struct platform *platform)
{
    enum error error = request->command->read(platform, request->path);

    log_flush();
    if (error != OK)
        return EXIT_BAD_INPUT;
    error = request->command->print(request, platform);
    return error == OK ? EXIT_SUCCESS : error == ERR_DENIED ? EXIT_USAGE : EXIT_BAD_INPUT;
}

int main(int count, char **arguments)
{
    static char log_buffer[64 * KIB];
    static struct log_sink notes = {.name = "standard error", .write = write_notes};
    struct request request = parse_arguments(count, arguments);
    struct platform platform = {0};

    log_init(log_buffer, sizeof(log_buffer));
    log_add_sink(&notes);
    log_set_relief(log_make_room);
    int status = inspect(&request, &platform);
    platform_free(&platform);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "plumb-inspect: cannot write the output (%s)\n", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
