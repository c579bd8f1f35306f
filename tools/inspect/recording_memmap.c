#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "tools/inspect/input.h"
#include "tools/inspect/recording.h"

#define TYPE_UNKNOWN UINT32_MAX

/* What GetMemoryMap would have given: UEFI 2.10, 7.2.3. */
struct descriptor {
    uint32_t type;
    uint64_t start;
    uint64_t virtual_start;
    uint64_t pages;
    uint64_t attributes;
};

static const char *const type_names[] = {
    [MEMMAP_RESERVED] = "Reserved",      [MEMMAP_LOADER_CODE] = "LoaderCode",
    [MEMMAP_LOADER_DATA] = "LoaderData", [MEMMAP_BOOT_CODE] = "BS_Code",
    [MEMMAP_BOOT_DATA] = "BS_Data",      [MEMMAP_RUNTIME_CODE] = "RT_Code",
    [MEMMAP_RUNTIME_DATA] = "RT_Data",   [MEMMAP_CONVENTIONAL] = "Available",
    [MEMMAP_UNUSABLE] = "Unusable",      [MEMMAP_ACPI_RECLAIM] = "ACPI_Recl",
    [MEMMAP_ACPI_NVS] = "ACPI_NVS",      [MEMMAP_MMIO] = "MMIO",
    [MEMMAP_MMIO_PORT] = "MMIO_Port",    [MEMMAP_PAL_CODE] = "PalCode",
    [MEMMAP_PERSISTENT] = "Persistent",  [MEMMAP_UNACCEPTED] = "Unaccepted",
};

const char *recording_memory_type_name(uint32_t type)
{
    return type < COUNT_OF(type_names) ? type_names[type] : "Unknown";
}

/* Older shells spell some names in lower case. */
static uint32_t type_named(const char *name, size_t length)
{
    for (uint32_t type = 0; type < COUNT_OF(type_names); type++) {
        if (strlen(type_names[type]) == length && strncasecmp(name, type_names[type], length) == 0)
            return type;
    }
    return TYPE_UNKNOWN;
}

static bool take_column(const char **text, uint64_t *value)
{
    *text += strspn(*text, " \t");
    return take_hex(text, value);
}

/* "TYPE START-END PAGES ATTRIBUTES". ERR_NOT_FOUND for headings, totals and prompts. */
static enum error parse_row(const struct input *input, const char *line, struct descriptor *row)
{
    size_t name_length = strcspn(line, " \t");
    const char *rest = line + name_length;
    uint64_t last;

    *row = (struct descriptor){.type = type_named(line, name_length)};
    if (!take_column(&rest, &row->start) || !scan_literal(&rest, "-") || !take_hex(&rest, &last))
        return ERR_NOT_FOUND;
    if (!take_column(&rest, &row->pages) || !take_column(&rest, &row->attributes)) {
        if (row->type == TYPE_UNKNOWN)
            return ERR_NOT_FOUND;
        return input_fail(input, ERR_MALFORMED, "expected a page count and attributes");
    }
    if (row->pages && row->start + row->pages * MEMMAP_PAGE_BYTES - 1 != last)
        return input_fail(input, ERR_MALFORMED, "the end disagrees with the page count");
    return OK;
}

static enum error read_rows(struct memmap *map, struct input *input, struct descriptor *rows)
{
    size_t count = 0;
    struct descriptor row;
    const char *line;

    while ((line = input_next_line(input))) {
        enum error error = parse_row(input, line, &row);

        if (error == ERR_NOT_FOUND)
            continue;
        TRY(error);
        if (count == MEMMAP_MAX_ENTRIES)
            return input_fail(input, ERR_TOO_LARGE, "more than %d regions", MEMMAP_MAX_ENTRIES);
        rows[count++] = row;
    }
    if (count == 0)
        return input_fail(input, ERR_NOT_FOUND, "expected the output of the UEFI shell's memmap");

    enum error error = memmap_parse(map, rows, count * sizeof(row), sizeof(row));
    return error == OK ? OK : input_fail(input, error, "cannot parse the memory map");
}

enum error recording_read_memmap(struct platform *platform, const char *path)
{
    struct input input;

    TRY(input_open(&input, path));
    struct descriptor *rows = calloc(MEMMAP_MAX_ENTRIES, sizeof(*rows));
    enum error error = rows ? read_rows(&platform->memory, &input, rows)
                            : input_fail(&input, ERR_NO_MEMORY, "cannot hold the regions");
    free(rows);
    input_close(&input);
    return error;
}
