#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "drivers/console/log.h"
#include "drivers/platform/builder.h"
#include "tools/inspect/input.h"
#include "tools/inspect/recording.h"

#define TYPE_UNKNOWN UINT32_MAX
#define SEPARATORS " \","
#define LINUX_RANGE "range=["

/* Those of the EFI 1.10 shell, of the newer one with -sfo, and of Linux. */
static const struct {
    const char *name;
    uint32_t type;
} other_names[] = {
    {"MemMapIO", MEMMAP_MMIO},
    {"MemPortIO", MEMMAP_MMIO_PORT},
    {"PAL_code", MEMMAP_PAL_CODE},
    {"BootServiceCode", MEMMAP_BOOT_CODE},
    {"BootServiceData", MEMMAP_BOOT_DATA},
    {"RuntimeCode", MEMMAP_RUNTIME_CODE},
    {"RuntimeData", MEMMAP_RUNTIME_DATA},
    {"UnusableMemory", MEMMAP_UNUSABLE},
    {"ACPIReclaimMemory", MEMMAP_ACPI_RECLAIM},
    {"ACPIMemoryNVS", MEMMAP_ACPI_NVS},
    {"MemoryMappedIO", MEMMAP_MMIO},
    {"MemoryMappedIOPortSpace", MEMMAP_MMIO_PORT},
    {"Loader Code", MEMMAP_LOADER_CODE},
    {"Loader Data", MEMMAP_LOADER_DATA},
    {"Boot Code", MEMMAP_BOOT_CODE},
    {"Boot Data", MEMMAP_BOOT_DATA},
    {"Runtime Code", MEMMAP_RUNTIME_CODE},
    {"Runtime Data", MEMMAP_RUNTIME_DATA},
    {"Conventional", MEMMAP_CONVENTIONAL},
    {"Conventional Memory", MEMMAP_CONVENTIONAL},
    {"Unusable Memory", MEMMAP_UNUSABLE},
    {"ACPI Reclaim", MEMMAP_ACPI_RECLAIM},
    {"ACPI Reclaim Memory", MEMMAP_ACPI_RECLAIM},
    {"ACPI Mem NVS", MEMMAP_ACPI_NVS},
    {"ACPI Memory NVS", MEMMAP_ACPI_NVS},
    {"Memory Mapped I/O", MEMMAP_MMIO},
    {"MMIO Port", MEMMAP_MMIO_PORT},
    {"MMIO Port Space", MEMMAP_MMIO_PORT},
    {"PAL Code", MEMMAP_PAL_CODE},
    {"Persistent Memory", MEMMAP_PERSISTENT},
};

/* Linux's columns, by the number of their bit in UEFI 2.10, 7.2.3. */
static const char *const attribute_names[] = {
    [0] = "UC",  [1] = "WC",  [2] = "WT",  [3] = "WB",  [4] = "UCE",
    [12] = "WP", [13] = "RP", [14] = "XP", [15] = "NV", [16] = "MR",
    [17] = "RO", [18] = "SP", [19] = "CC", [20] = "HP", [63] = "RUN",
};

static bool is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && strncasecmp(text, word, length) == 0;
}

static uint32_t type_named(const char *name, size_t length)
{
    for (uint32_t type = 0; type <= MEMMAP_UNACCEPTED; type++) {
        if (is_word(name, length, memmap_type_name(type)))
            return type;
    }
    for (size_t i = 0; i < COUNT_OF(other_names); i++) {
        if (is_word(name, length, other_names[i].name))
            return other_names[i].type;
    }
    return TYPE_UNKNOWN;
}

/* Returns how many digits it has. */
static size_t take_column(const char **text, uint64_t *value)
{
    const char *start = *text += strspn(*text, SEPARATORS);

    return take_hex(text, value) ? (size_t)(*text - start) : 0;
}

/* "TYPE START-END PAGES ATTRIBUTES". ERR_NOT_FOUND for headings, totals and prompts. */
static enum error parse_row(const struct input *input, const char *line,
                            struct memmap_descriptor *row)
{
    bool has_commas = scan_literal(&line, "MemoryMap,\"");
    size_t name_length = strcspn(line, SEPARATORS);
    const char *rest = line + name_length;
    uint64_t last;

    *row = (struct memmap_descriptor){.type = type_named(line, name_length)};
    if (!take_column(&rest, &row->start) || !(has_commas || scan_literal(&rest, "-")) ||
        !take_column(&rest, &last))
        return ERR_NOT_FOUND;

    size_t page_digits = take_column(&rest, &row->pages);
    size_t attribute_digits = take_column(&rest, &row->attributes);
    if (input->cut_short && (has_commas ? !*rest : attribute_digits < max_u64(page_digits, 1))) {
        log_note("memory map: left out line %u, which is cut short", input->line_number);
        return ERR_NOT_FOUND;
    }
    if (!attribute_digits) {
        if (row->type == TYPE_UNKNOWN)
            return ERR_NOT_FOUND;
        return input_fail(input, ERR_MALFORMED, "expected a page count and attributes");
    }
    if (row->pages && row->start + row->pages * MEMMAP_PAGE_BYTES - 1 != last)
        return input_fail(input, ERR_MALFORMED, "the end disagrees with the page count");
    return OK;
}

/* Takes the text up to the next '|' or ']'. Gives its length without the padding. */
static size_t take_cell(const char **text, const char **cell)
{
    *cell = *text + strspn(*text, " ");

    size_t length = strcspn(*cell, "|]");

    *text = *cell + length;
    while (length && (*cell)[length - 1] == ' ')
        length--;
    return length;
}

static bool take_0x(const char **text, uint64_t *value)
{
    return scan_literal(text, "0x") && take_hex(text, value);
}

static bool add_attribute(const char *cell, size_t length, uint64_t *attributes)
{
    if (scan_literal(&cell, "attr="))
        return take_0x(&cell, attributes);
    for (unsigned bit = 0; bit < COUNT_OF(attribute_names); bit++) {
        if (attribute_names[bit] && is_word(cell, length, attribute_names[bit])) {
            *attributes |= BIT(bit);
            return true;
        }
    }
    return length == 0;
}

/* "[TYPE|FLAG|...]", or "type=N, attr=N" from before Linux 3.18. */
static bool take_linux_kind(const char *text, struct memmap_descriptor *row)
{
    const char *cell;
    uint64_t type;

    if (scan_literal(&text, "type=")) {
        bool valid = scan_number(&text, &type) == OK && scan_literal(&text, ", attr=") &&
                     take_0x(&text, &row->attributes);

        row->type = valid ? (uint32_t)type : TYPE_UNKNOWN;
        return valid;
    }
    if (!scan_literal(&text, "["))
        return false;

    size_t length = take_cell(&text, &cell);

    row->type = type_named(cell, length);
    while (scan_literal(&text, "|")) {
        length = take_cell(&text, &cell);
        if (!add_attribute(cell, length, &row->attributes))
            return false;
    }
    return *text == ']';
}

/* "memNN: KIND range=[FIRST-LAST]". Older kernels close it with ')', after the end. */
static enum error parse_linux_row(const struct input *input, const char *line,
                                  struct memmap_descriptor *row)
{
    const char *range = strstr(line, LINUX_RANGE) + strlen(LINUX_RANGE);
    const char *kind = strstr(line, "mem");
    uint64_t end;

    *row = (struct memmap_descriptor){0};
    if (!kind)
        return ERR_NOT_FOUND;
    kind += strlen("mem");
    kind += strspn(kind, "0123456789");
    if (!scan_literal(&kind, ": "))
        return ERR_NOT_FOUND;
    if (input->cut_short && !strpbrk(range, "])")) {
        log_note("memory map: left out line %u, which is cut short", input->line_number);
        return ERR_NOT_FOUND;
    }
    if (!take_linux_kind(kind, row))
        return input_fail(input, ERR_MALFORMED, "expected a type and attributes that UEFI has");
    if (!take_0x(&range, &row->start) || !scan_literal(&range, "-") || !take_0x(&range, &end) ||
        (*range != ']' && *range != ')'))
        return input_fail(input, ERR_MALFORMED, "expected range=[START-END]");
    end += *range == ']';
    if (end < row->start || !is_aligned(end - row->start, MEMMAP_PAGE_BYTES))
        return input_fail(input, ERR_MALFORMED, "the range is not whole pages");
    row->pages = (end - row->start) / MEMMAP_PAGE_BYTES;
    return OK;
}

/* Linux goes on to list the runtime regions again, numbered from 0. */
static bool ends_map(const char *line, enum error as_row)
{
    return strstr(line, as_row == ERR_NOT_FOUND ? "Total Memory" : "mem00: ") != NULL;
}

static enum error read_rows(struct memmap *map, struct input *input,
                            struct memmap_descriptor **rows)
{
    size_t count = 0;
    struct memmap_descriptor row;
    const char *line;

    while ((line = input_next_line(input))) {
        enum error error = strstr(line, LINUX_RANGE) ? parse_linux_row(input, line, &row)
                                                     : parse_row(input, line, &row);

        if (count && ends_map(line, error)) {
            /* Another map may follow, from another moment. */
            input->line_number = 0;
            break;
        }
        if (error == ERR_NOT_FOUND)
            continue;
        TRY(error);
        TRY(input_claim_line(input));
        if (count == MEMMAP_MAX_ENTRIES)
            return input_fail(input, ERR_TOO_LARGE, "more than %d regions", MEMMAP_MAX_ENTRIES);

        struct memmap_descriptor *grown = with_room_for_one_more(*rows, count, sizeof(row));
        if (!grown)
            return input_fail(input, ERR_NO_MEMORY, "cannot hold the regions");
        grown[count++] = row;
        *rows = grown;
    }
    if (count == 0)
        return input_fail(
            input, ERR_NOT_FOUND,
            "expected the output of the UEFI shell's memmap, or of Linux's efi=debug");

    enum error error = memmap_parse(map, *rows, count * sizeof(row), sizeof(row));
    return error == OK ? OK : input_fail(input, error, "cannot parse the memory map");
}

static enum error read_map(struct platform *platform, struct input *input)
{
    struct memmap_descriptor *rows = NULL;
    enum error error = read_rows(&platform->memory, input, &rows);

    free(rows);
    return error;
}

enum error recording_read_memmap(struct platform *platform, const char *path)
{
    return input_parse(platform, path, read_map);
}
