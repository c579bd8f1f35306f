#include <stdlib.h>
#include <string.h>

#include "drivers/console/log.h"
#include "tools/inspect/input.h"
#include "tools/inspect/recording.h"

struct lspci_reader {
    struct platform *platform;
    struct input input;
    struct pci_function *current; /* NULL while the rows belong to no function that is kept */
};

/* "[SSSS:]BB:DD.F" and then a space or the end. The segment may be too wide for the address. */
static bool parse_heading(const char *line, uint64_t *segment, struct pci_address *address)
{
    uint64_t bus, device, function;

    *segment = 0;
    if (!take_hex(&line, &bus) || !scan_literal(&line, ":") || !take_hex(&line, &device))
        return false;
    if (scan_literal(&line, ":")) {
        *segment = bus;
        bus = device;
        if (!take_hex(&line, &device))
            return false;
    }
    if (!scan_literal(&line, ".") || !take_hex(&line, &function) || (*line && *line != ' ') ||
        bus > UINT8_MAX || device > 31 || function > 7)
        return false;
    *address =
        (struct pci_address){(uint16_t)*segment, (uint8_t)bus, (uint8_t)device, (uint8_t)function};
    return true;
}

static enum error start_function(struct lspci_reader *reader, struct pci_address address)
{
    struct platform *platform = reader->platform;

    if (platform->function_count == RECORDING_MAX_FUNCTIONS)
        return input_fail(&reader->input, ERR_TOO_LARGE, "more than %d functions",
                          RECORDING_MAX_FUNCTIONS);

    uint8_t *config = malloc(PCI_CONFIG_BYTES);
    if (!config)
        return input_fail(&reader->input, ERR_NO_MEMORY, "cannot hold the functions");
    memset(config, 0xff, PCI_CONFIG_BYTES);
    reader->current = &platform->functions[platform->function_count++];
    *reader->current = (struct pci_function){.address = address, .config = config};
    return OK;
}

static enum error read_line(struct lspci_reader *reader, const char *line)
{
    struct pci_function *function = reader->current;
    struct pci_address address;
    struct hex_row row;
    uint64_t segment;

    if (parse_heading(line, &segment, &address)) {
        if (segment <= UINT16_MAX)
            return start_function(reader, address);
        /* An operating system makes up such segments for what lies behind Intel VMD. */
        log_note("PCI: left out %.13s: firmware has no such segment", line);
        reader->current = NULL;
    } else if (function && hex_row_parse(line, &row)) {
        if (*row.rest || row.offset > PCI_CONFIG_BYTES - row.bytes)
            return input_fail(&reader->input, ERR_MALFORMED,
                              "expected up to 16 hex bytes at an offset below 0x1000");
        memcpy(function->config + row.offset, row.data, row.bytes);
        function->config_bytes = max_u64(function->config_bytes, row.offset + row.bytes);
    }
    return OK;
}

static enum error decode(const struct input *input, struct pci_function *function)
{
    enum error error = pci_function_decode(function);

    if (error == ERR_DEVICE)
        log_note("PCI: " PCI_ADDRESS_FORMAT " did not answer", PCI_ADDRESS_ARGS(function->address));
    else if (error != OK)
        return input_fail(input, error, PCI_ADDRESS_FORMAT " lacks its 64-byte header (lspci -x)",
                          PCI_ADDRESS_ARGS(function->address));
    return OK;
}

static enum error read_functions(struct lspci_reader *reader)
{
    struct platform *platform = reader->platform;
    const char *line;

    platform->functions = calloc(RECORDING_MAX_FUNCTIONS, sizeof(*platform->functions));
    if (!platform->functions)
        return input_fail(&reader->input, ERR_NO_MEMORY, "cannot hold the functions");
    while ((line = input_next_line(&reader->input)))
        TRY(read_line(reader, line));
    if (platform->function_count == 0)
        return input_fail(&reader->input, ERR_NOT_FOUND, "expected the output of lspci -x");

    pci_functions_sort(platform->functions, platform->function_count);
    for (size_t i = 0; i < platform->function_count; i++)
        TRY(decode(&reader->input, &platform->functions[i]));
    return OK;
}

enum error recording_read_pci(struct platform *platform, const char *path)
{
    struct lspci_reader reader = {.platform = platform};

    TRY(input_open(&reader.input, path));
    enum error error = read_functions(&reader);
    input_close(&reader.input);
    return error;
}
