/*
 * The parsers' stated limits: the largest input is taken, and one more is refused. Where ACPI
 * states too large a size, no more than headers are read.
 */
#include <stdlib.h>

#include "drivers/platform/acpi.h"
#include "tests/host/drivers/platform/fdt_blob.h"
#include "tests/host/drivers/platform/parser_support.h"
#include "tests/host/fuzz/fuzz.h"
#include "tools/inspect/recording.h"

#define ROOT 0x1000
#define DIRECTORY 0x2000
#define TABLE 0x3000

static struct acpi_machine {
    uint8_t root[20], directory[ACPI_HEADER_BYTES + 4 * ACPI_MAX_TABLES];
    uint8_t table[ACPI_MAX_TABLE_BYTES];
    size_t bytes_read;
} machine;

static const void *read_memory(void *context, paddr_t address, size_t bytes)
{
    (void)context;
    machine.bytes_read += bytes;
    return address.value == ROOT    ? machine.root
           : address.value == TABLE ? machine.table
                                    : machine.directory;
}

/* The directory's last entry is the table. */
static enum error parse_acpi(struct platform *platform, size_t entries, size_t table_bytes)
{
    size_t last = min_u64(entries, ACPI_MAX_TABLES) - 1;

    memcpy(machine.root, "RSD PTR ", 8);
    put_le(machine.root + 16, 4, DIRECTORY);
    memset(machine.directory, 0, sizeof(machine.directory));
    memcpy(machine.directory, "RSDT", 4);
    put_le(machine.directory + 4, 4, ACPI_HEADER_BYTES + 4 * entries);
    put_le(machine.directory + ACPI_HEADER_BYTES + 4 * last, 4, TABLE);
    memcpy(machine.table, "APIC", 4);
    put_le(machine.table + 4, 4, table_bytes);
    memcpy(machine.table + 44, (uint8_t[]){0, 8, 0, 5, 1}, 5);
    machine.bytes_read = 0;
    platform_free(platform);
    return acpi_parse_root(platform, paddr(ROOT), &(struct acpi_reader){read_memory, NULL});
}

CASE(acpi_tables_have_a_largest_size_and_number)
{
    struct platform *platform = *state;

    assert_int_equal(parse_acpi(platform, ACPI_MAX_TABLES, ACPI_MAX_TABLE_BYTES), OK);
    assert_int_equal(platform->machine.cpu_count, 1);

    assert_int_equal(parse_acpi(platform, ACPI_MAX_TABLES + 1, 52), ERR_TOO_LARGE);
    assert_in_range(machine.bytes_read, 0, 4 * ACPI_HEADER_BYTES);

    assert_int_equal(parse_acpi(platform, 1, ACPI_MAX_TABLE_BYTES + 1), OK);
    assert_int_equal(platform->machine.cpu_count, 0);
    assert_int_equal(notes_with("table at 0x3000: above a stated limit"), 1);
    assert_in_range(machine.bytes_read, 0, 8 * ACPI_HEADER_BYTES);
}

/* One unit, with that many scopes of that many hops. */
static bool dmar_is_taken(struct platform *platform, size_t scopes, size_t hops)
{
    size_t scope_bytes = 6 + 2 * hops, bytes = 64 + scopes * scope_bytes;
    uint8_t *table = calloc(1, bytes);

    memcpy(table, "DMAR", sizeof("DMAR"));
    put_le(table + 4, 4, bytes);
    put_le(table + 50, 2, bytes - 48);
    put_le(table + 56, 8, 0xfed90000);
    for (size_t i = 0; i < scopes; i++)
        put_le(table + 64 + i * scope_bytes, 2, scope_bytes << 8 | 1);
    platform_free(platform);
    assert_int_equal(acpi_parse_table(platform, table, bytes), OK);
    free(table);
    return !platform->dma.incomplete;
}

CASE(iommu_scopes_have_a_largest_number_and_depth)
{
    assert_true(dmar_is_taken(*state, PLATFORM_MAX_RANGES, 1));
    assert_false(dmar_is_taken(*state, PLATFORM_MAX_RANGES + 1, 1));
    assert_true(dmar_is_taken(*state, 1, DMA_MAX_PATH));
    assert_false(dmar_is_taken(*state, 1, DMA_MAX_PATH + 1));
    assert_int_equal(notes_with("above a stated limit"), 2);
}

static enum error parse_no_map(struct platform *platform, size_t ranges)
{
    static uint32_t cells[3 * (PLATFORM_MAX_RANGES + 1)];

    for (size_t i = 0; i < COUNT_OF(cells); i++)
        cells[i] = i;
    blob_start();
    blob_begin("");
    blob_begin("reserved-memory");
    blob_begin("secure");
    blob_cells("no-map", NULL, 0);
    blob_cells("reg", cells, 12 * ranges);
    for (unsigned depth = 3; depth > 0; depth--)
        blob_end();
    blob_finish();
    platform_free(platform);
    return dt_parse(platform, blob.data, blob.bytes);
}

CASE(no_map_ranges_have_a_largest_number)
{
    assert_int_equal(parse_no_map(*state, PLATFORM_MAX_RANGES), OK);
    assert_int_equal(((struct platform *)*state)->no_map_count, PLATFORM_MAX_RANGES);
    assert_int_equal(parse_no_map(*state, PLATFORM_MAX_RANGES + 1), ERR_TOO_LARGE);
}

CASE(a_recorded_memory_map_has_the_limit_of_a_real_one)
{
    static const char row[] = "MMIO 0-FFF 1 1\n";
    const size_t row_bytes = strlen(row), bytes = MEMMAP_MAX_ENTRIES * row_bytes;
    uint8_t *text = malloc(bytes + sizeof(row));

    for (size_t at = 0; at <= bytes; at += row_bytes)
        memcpy(text + at, row, sizeof(row));
    assert_false(
        fuzz_read_recording(recording_read_memmap, *state, (struct span){text, bytes + row_bytes}));
    assert_true(fuzz_read_recording(recording_read_memmap, *state, (struct span){text, bytes}));
    free(text);
}

FIXTURE(.setup = parser_setup, .teardown = parser_teardown);
