#include "drivers/platform/expect.h"

#include <inttypes.h>
#include <string.h>

#include "arch/lib/glob.h"
#include "arch/lib/scan.h"

/* A smaller size has lost its unit, and any machine would meet it. */
#define LEAST_RAM_BYTES (16 * MIB)

/* plumb.cfg drops the spaces around commas, so they count in neither the pattern nor the text. */
static void copy_tightly(char *to, const char *from, size_t length)
{
    const char *start = to;

    for (size_t i = 0; i < length; i++) {
        while (from[i] == ',' && to > start && to[-1] == ' ')
            to--;
        if (from[i] != ' ' || to == start || to[-1] != ',')
            *to++ = from[i];
    }
    *to = '\0';
}

/* Firmware's name may hold commas, so the pattern runs up to the next NAME=. */
static enum error scan_pattern(const char **cursor, char *pattern)
{
    size_t length = strcspn(*cursor, "=");

    while ((*cursor)[length] && length && (*cursor)[length] != ',')
        length--;
    if (length == 0)
        return ERR_MALFORMED;
    if (length >= MACHINE_FIRMWARE_PATTERN_BYTES)
        return ERR_RANGE;
    copy_tightly(pattern, *cursor, length);
    *cursor += length;
    return OK;
}

/* A term that comes twice is a mistake. */
static enum error scan_term(const char **cursor, struct machine_expectation *expectation)
{
    if (!expectation->cpus && scan_literal(cursor, "cpus=")) {
        TRY(scan_number(cursor, &expectation->cpus));
        return expectation->cpus ? OK : ERR_RANGE;
    }
    if (!expectation->ram_bytes && scan_literal(cursor, "ram=")) {
        TRY(scan_size(cursor, &expectation->ram_bytes));
        return expectation->ram_bytes >= LEAST_RAM_BYTES ? OK : ERR_RANGE;
    }
    if (!expectation->firmware[0] && scan_literal(cursor, "firmware="))
        return scan_pattern(cursor, expectation->firmware);
    return ERR_MALFORMED;
}

enum error machine_expectation_parse(const char *text, struct machine_expectation *expectation)
{
    *expectation = (struct machine_expectation){.text = text};
    if (!scan_literal(&text, "machine,"))
        return ERR_MALFORMED;
    do {
        TRY(scan_term(&text, expectation));
    } while (scan_literal(&text, ","));
    return *text ? ERR_MALFORMED : OK;
}

/* All the RAM in firmware's map that works, whoever may use it. */
static uint64_t listed_ram_bytes(const struct memmap *map)
{
    const uint64_t types = BITS(MEMMAP_CONVENTIONAL, MEMMAP_LOADER_CODE) |
                           BIT(MEMMAP_ACPI_RECLAIM) | BIT(MEMMAP_ACPI_NVS) | BIT(MEMMAP_UNACCEPTED);
    uint64_t bytes = 0, end = 0;

    for (size_t i = 0; i < map->count; i++) {
        const struct memmap_entry *entry = &map->entries[i];

        if (entry->type >= 64 || !(types & BIT(entry->type)) || phys_range_end(entry->range) <= end)
            continue;
        /* Entries that overlap count once. */
        bytes += phys_range_end(entry->range) - max_u64(end, entry->range.base.value);
        end = phys_range_end(entry->range);
    }
    return bytes;
}

/*
 * Firmware keeps RAM for SMM, graphics and metadata. The allowance stays below one module of a
 * large server: 4 GiB of 256, and 10 GiB of 1 TiB.
 */
static uint64_t firmware_allowance(uint64_t bytes)
{
    return min_u64(bytes / 8, 2 * GIB + bytes / 128);
}

struct message machine_expectation_check(const struct machine_expectation *expectation,
                                         const struct platform *platform, unsigned cpus)
{
    uint64_t ram = listed_ram_bytes(&platform->memory);
    uint64_t least = expectation->ram_bytes - firmware_allowance(expectation->ram_bytes);
    struct message ways = {0}, text = {0}, firmware;

    copy_tightly(firmware.text, platform->firmware.text, strlen(platform->firmware.text));
    if (expectation->cpus && cpus != expectation->cpus)
        message_add(&ways, "; expected %" PRIu64 " CPUs, actual %u", expectation->cpus, cpus);
    if (ram < least)
        message_add(&ways, "; expected at least %" PRIu64 " MiB of RAM, actual %" PRIu64 " MiB",
                    least / MIB, ram / MIB);
    if (expectation->firmware[0] && !glob_matches(expectation->firmware, firmware.text))
        message_add(&ways, "; the firmware is \"%s\"", platform->firmware.text);
    if (ways.text[0]) {
        message_start(&text, "--expect=", expectation->text);
        message_add(&text, "%s", ways.text + strlen("; "));
    }
    return text;
}
