/* lspci's text: a heading for each function, perhaps some lines of -v, and the rows of -x. */
#include <stdlib.h>
#include <string.h>

#include "arch/lib/sort.h"
#include "drivers/console/log.h"
#include "drivers/pci/tree.h"
#include "drivers/platform/builder.h"
#include "tools/inspect/input.h"
#include "tools/inspect/recording.h"

struct lspci_reader {
    struct platform *platform;
    struct input *input;
    struct pci_function *current; /* NULL while the lines belong to no function that is kept */
    bool in_capabilities;         /* where a region is a virtual function's */

    /* What -v says of the current function's BARs, which its rows have yet to confirm. */
    struct region {
        int index; /* -1 unless -vv states it */
        struct phys_range cpu;
    } regions[PCI_BAR_COUNT];
    size_t region_count;
};

static bool take_address(const char **text, uint64_t *segment, struct pci_address *address)
{
    uint64_t bus, device, function;

    if (!take_hex(text, &bus) || !scan_literal(text, ":") || !take_hex(text, &device))
        return false;
    if (scan_literal(text, ":")) {
        *segment = bus;
        bus = device;
        if (!take_hex(text, &device))
            return false;
    }
    if (!scan_literal(text, ".") || !take_hex(text, &function) || bus > UINT8_MAX || device > 31 ||
        function > 7)
        return false;
    *address =
        (struct pci_address){(uint16_t)*segment, (uint8_t)bus, (uint8_t)device, (uint8_t)function};
    return true;
}

/* "[SSSS:]BB:DD.F", or -PP's path of them. The segment may be too wide for the address. */
static bool parse_heading(const char *line, uint64_t *segment, struct pci_address *address)
{
    *segment = 0;
    if (scan_literal(&line, "Slot:") || scan_literal(&line, "Device:"))
        line += strspn(line, " ");
    do {
        if (!take_address(&line, segment, address))
            return false;
    } while (scan_literal(&line, "/"));
    return !*line || *line == ' ';
}

static bool take_size(const char *text, uint64_t *bytes)
{
    static const char units[] = "KMGT";

    if (!scan_literal(&text, "[size=") || scan_number(&text, bytes) != OK)
        return false;

    const char *unit = *text ? strchr(units, *text) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    if (bits_to_hold(*bytes) + shift > 64)
        return false;
    *bytes <<= shift;
    return *bytes && is_aligned(*bytes, *bytes) && text[unit != NULL] == ']';
}

/* "[Region N: ]Memory at ADDRESS ... [size=N]", where the address is the CPU's. */
static void read_region(struct lspci_reader *reader, const char *line)
{
    const char *size = strstr(line, "[size=");
    struct region region = {.index = -1};
    uint64_t index;

    if (scan_literal(&line, "Region ") && scan_hex(&line, PCI_BAR_COUNT - 1, &index) == OK &&
        scan_literal(&line, ": "))
        region.index = (int)index;
    if (scan_literal(&line, "Memory at ") && take_hex(&line, &region.cpu.base.value) && size &&
        take_size(size, &region.cpu.bytes) && phys_range_end(region.cpu) > region.cpu.base.value &&
        reader->region_count < PCI_BAR_COUNT)
        reader->regions[reader->region_count++] = region;
}

/* Accepts a region by the rule that firmware's BARs must meet: it is aligned to its size. */
static void place_bars(const struct lspci_reader *reader, struct pci_function *function)
{
    for (int i = 0; i < PCI_BAR_COUNT; i++) {
        struct pci_bar *bar = &function->bars[i];

        for (size_t j = 0; j < reader->region_count; j++) {
            const struct region *region = &reader->regions[j];
            bool matches =
                region->index < 0 ? region->cpu.base.value == bar->bus_address : region->index == i;

            if (matches && bar->kind != PCI_BAR_IO && bar->bus_address &&
                is_aligned(bar->bus_address, region->cpu.bytes))
                bar->cpu = region->cpu;
        }
    }
}

static void end_function(struct lspci_reader *reader)
{
    struct pci_function *function = reader->current;
    enum error error = function ? pci_function_decode(function) : ERR_NOT_FOUND;

    if (error == OK)
        place_bars(reader, function);
    else if (error == ERR_DEVICE)
        log_note("PCI: " PCI_ADDRESS_FORMAT " did not answer", PCI_ADDRESS_ARGS(function->address));
    reader->current = NULL;
    reader->in_capabilities = false;
    reader->region_count = 0;
}

static enum error start_function(struct lspci_reader *reader, struct pci_address address)
{
    struct platform *platform = reader->platform;

    if (platform->function_count == RECORDING_MAX_FUNCTIONS)
        return input_fail(reader->input, ERR_TOO_LARGE, "more than %d functions",
                          RECORDING_MAX_FUNCTIONS);

    struct pci_function *grown =
        with_room_for_one_more(platform->functions, platform->function_count, sizeof(*grown));
    if (!grown)
        return input_fail(reader->input, ERR_NO_MEMORY, "cannot hold the functions");
    platform->functions = grown;
    reader->current = &platform->functions[platform->function_count++];
    *reader->current = (struct pci_function){.address = address};
    return OK;
}

static enum error read_row(struct lspci_reader *reader, const struct hex_row *row)
{
    struct pci_function *function = reader->current;

    if ((*row->rest && !reader->input->cut_short) || row->offset > PCI_CONFIG_BYTES - row->bytes)
        return input_fail(reader->input, ERR_MALFORMED,
                          "expected up to 16 hex bytes at an offset below 0x1000");
    if (row->offset == 0 && function->config) {
        log_note("PCI: left out the rows from line %u on: they have no heading",
                 reader->input->line_number);
        end_function(reader);
        return OK;
    }
    if (!function->config) {
        function->config = malloc(PCI_CONFIG_BYTES);
        if (!function->config)
            return input_fail(reader->input, ERR_NO_MEMORY, "cannot hold the functions");
        memset(function->config, 0xff, PCI_CONFIG_BYTES);
    }
    memcpy(function->config + row->offset, row->data, row->bytes);
    function->config_bytes = max_u64(function->config_bytes, row->offset + row->bytes);
    return OK;
}

static enum error read_line(struct lspci_reader *reader, const char *line)
{
    struct pci_address address;
    struct hex_row row;
    uint64_t segment;

    if (parse_heading(line, &segment, &address)) {
        TRY(input_claim_line(reader->input));
        end_function(reader);
        if (segment <= UINT16_MAX)
            return start_function(reader, address);
        /* An operating system makes up such segments for what lies behind Intel VMD. */
        log_note("PCI: left out %.*s: firmware has no such segment", (int)strcspn(line, " "), line);
    } else if (reader->current && hex_row_parse(line, &row)) {
        TRY(input_claim_line(reader->input));
        /* lspci writes an offset with two or three digits. With more, it is another dump's. */
        if (strcspn(line, ":") > 3 && row.offset == 0) {
            end_function(reader);
            return OK;
        }
        return read_row(reader, &row);
    } else if (scan_literal(&line, "Capabilities:")) {
        reader->in_capabilities = true;
    } else if (!reader->in_capabilities) {
        read_region(reader, line);
    }
    return OK;
}

static int by_address_then_size(const void *left, const void *right)
{
    const struct pci_function *a = left, *b = right;
    int order = pci_address_compare(a->address, b->address);

    return order ? order
                 : (a->config_bytes > b->config_bytes) - (a->config_bytes < b->config_bytes);
}

/* Reports often hold several listings of one machine. The fullest copy of each function stays. */
static void keep_fullest_copies(struct platform *platform)
{
    struct pci_function *functions = platform->functions;
    size_t count = platform->function_count;

    sort(functions, count, sizeof(*functions), by_address_then_size);
    platform->function_count = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_fullest = i + 1 == count ||
                          pci_address_compare(functions[i].address, functions[i + 1].address) != 0;

        if (is_fullest && functions[i].config_bytes >= PCI_HEADER_BYTES) {
            functions[platform->function_count++] = functions[i];
            continue;
        }
        if (is_fullest)
            log_note("PCI: " PCI_ADDRESS_FORMAT " lacks its 64-byte header, and is left out",
                     PCI_ADDRESS_ARGS(functions[i].address));
        free(functions[i].config);
    }
}

static enum error read_functions(struct platform *platform, struct input *input)
{
    struct lspci_reader reader = {.platform = platform, .input = input};
    const char *line;

    while ((line = input_next_line(input)))
        TRY(read_line(&reader, line));
    end_function(&reader);

    keep_fullest_copies(platform);
    if (platform->function_count == 0)
        return input_fail(input, ERR_NOT_FOUND, "expected the output of lspci -x");
    pci_functions_link(platform->functions, platform->function_count);
    return OK;
}

enum error recording_read_pci(struct platform *platform, const char *path)
{
    return input_parse(platform, path, read_functions);
}
