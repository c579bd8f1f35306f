/* The memory map, through to the page tables for it; the shell's text of it; and the log in RAM. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "drivers/console/ram_log.h"
#include "mm/layout.h"
#include "tests/host/drivers/platform/parser_support.h"
#include "tests/host/fuzz/fuzz.h"
#include "tools/inspect/recording.h"

#define PAGE MEMMAP_PAGE_BYTES
#define MAX_TABLE_BYTES MIB
#define DESCRIPTOR_BYTES 40

enum form {
    FORM_DESCRIPTORS, /* after a format, the descriptors' padding, and a range to exclude */
    FORM_TEXT,
    FORM_RAM_LOG, /* a place, bits to flip there, and the text */
    FORM_COUNT,
};

static const struct row {
    uint64_t type, start, pages, attributes;
} rows[] = {
    {MEMMAP_CONVENTIONAL, 0, 0xa0, 0xf},
    {MEMMAP_BOOT_DATA, MIB, 0x7ff00, 0xf},
    {MEMMAP_RESERVED, GIB + PAGE, 3, 0xf},
    {MEMMAP_ACPI_NVS, 2 * GIB, 0x11, 0xf},
    {MEMMAP_MMIO, 0xfed00000, 0x101, BIT(63) | 1},
    {MEMMAP_CONVENTIONAL, 4 * GIB, 0x100000, 0xf},
    {MEMMAP_CONVENTIONAL, TIB, 0x40000, MEMMAP_SPECIAL_PURPOSE | 0xf},
};

static void prepare(struct fuzz_corpus *corpus)
{
    static const char log[] = "\0\0\0ok 1 first\n";
    static const char quoted[] =
        "> [0.25] \x1b[1mMemoryMap,\"RuntimeData\",\"1000\",\"2FFF\",\"2\",\"F\"\nTotal Memory\n";
    uint8_t binary[18 + COUNT_OF(rows) * DESCRIPTOR_BYTES] = {0};
    char text[1024] = "Type Start End # Pages Attributes\r\n";

    put_le(binary + 2, 8, 5 * GIB + 1);
    put_le(binary + 10, 8, 2 * MIB);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const struct row *row = &rows[i];
        uint8_t *descriptor = binary + 18 + i * DESCRIPTOR_BYTES;
        const char *name = memmap_type_name(row->type);

        put_le(descriptor, 4, row->type);
        put_le(descriptor + 8, 8, row->start);
        put_le(descriptor + 24, 8, row->pages);
        put_le(descriptor + 32, 8, row->attributes);
        sprintf(text + strlen(text), "%s %" PRIX64 "-%" PRIX64 " %" PRIX64 " %" PRIX64 "\r\n", name,
                row->start, row->start + row->pages * PAGE - 1, row->pages, row->attributes);
        fuzz_add(&corpus->words, descriptor, DESCRIPTOR_BYTES);
    }
    for (; binary[0] < paging_format_count; binary[0]++)
        fuzz_add_seed(corpus, FORM_DESCRIPTORS, binary, sizeof(binary));
    fuzz_add_seed(corpus, FORM_TEXT, text, strlen(text));
    fuzz_add_seed(corpus, FORM_TEXT, quoted, strlen(quoted));
    fuzz_add_seed(corpus, FORM_RAM_LOG, log, sizeof(log) - 1);
    for (uint32_t type = 0; type <= MEMMAP_UNACCEPTED; type++)
        fuzz_add_texts(&corpus->words, &(const char *){memmap_type_name(type)}, 1);
}

/* UEFI 2.10, 7.2: written out apart from the parser's own rule. */
static bool may_be_cached(const struct memmap_entry *entry)
{
    const uint64_t ram_types = BITS(7, 1) | BITS(10, 9);

    return entry->type < 64 && ram_types & BIT(entry->type) && entry->attributes & BIT(3);
}

/* Entries of RAM cover all of the range, and no other entry touches it. */
static void check_only_ram(const struct memmap *map, struct phys_range range)
{
    uint64_t covered = range.base.value;

    for (size_t i = 0; i < map->count; i++) {
        struct phys_range entry = map->entries[i].range;

        if (!may_be_cached(&map->entries[i]))
            assert_false(phys_range_overlaps(entry, range));
        else if (entry.base.value <= covered)
            covered = max_u64(covered, phys_range_end(entry));
    }
    assert_true(covered >= phys_range_end(range));
}

static void check_ram(const struct memmap *map, struct phys_range excluded)
{
    paddr_t found;

    excluded.bytes = min_u64(excluded.bytes, UINT64_MAX - excluded.base.value);
    for (size_t i = 0; i < map->ram_count; i++) {
        struct phys_range ram = map->ram[i];

        assert_true(phys_range_end(ram) > ram.base.value);
        assert_true(is_aligned(ram.base.value | ram.bytes, PAGE));
        assert_true(i == 0 || ram.base.value > phys_range_end(map->ram[i - 1]));
        assert_false(phys_range_overlaps(ram, excluded));
        check_only_ram(map, ram);
    }
    for (size_t i = 0; i < map->unallocated_count; i++)
        assert_true(memmap_is_ram(map, map->unallocated[i]));
    if (memmap_find_free(map, 64 * KIB, 64 * KIB, 2 * MIB, &found) == OK) {
        struct phys_range block = {paddr(align_down(found.value, 2 * MIB)), 2 * MIB};

        assert_true(found.value && is_aligned(found.value, 64 * KIB) && memmap_is_ram(map, block));
    }
}

static uint64_t table_bytes;

static void *alloc_table(struct mm_backend *backend, size_t bytes)
{
    (void)backend;
    if (table_bytes + bytes > MAX_TABLE_BYTES)
        return NULL;
    table_bytes += bytes;
    return aligned_alloc(bytes, bytes);
}

static void free_table(struct mm_backend *backend, void *table, size_t bytes)
{
    (void)backend;
    table_bytes -= bytes;
    free(table);
}

struct tally {
    const struct memmap *map;
    uint64_t cached_bytes;
};

static void check_mapping(const struct mm_mapping *mapping, void *context)
{
    struct tally *tally = context;

    assert_int_not_equal(mapping->start.value, 0);
    assert_int_equal(mapping->target.value, mapping->start.value);
    assert_false(mapping->attrs & (PAGE_EXEC | PAGE_USER));
    if (page_type_of(mapping->attrs) != PAGE_RAM)
        return;
    assert_true(memmap_is_ram(tally->map, (struct phys_range){mapping->target, mapping->bytes}));
    tally->cached_bytes += mapping->bytes;
}

static uint64_t mappable_bytes(const struct memmap *map, uint64_t page_bytes)
{
    uint64_t pages = 0;

    for (size_t i = 0; i < map->ram_count; i++) {
        uint64_t first = (max_u64(map->ram[i].base.value, 1) - 1) / page_bytes + 1;
        uint64_t end = phys_range_end(map->ram[i]) / page_bytes;

        pages += end > first ? end - first : 0;
    }
    return pages * page_bytes;
}

/* Exactly the whole pages of usable RAM are cacheable, with registers mapped beside them. */
static bool check_tables(const struct memmap *map, const struct paging_format *format)
{
    struct mm_backend backend = {.alloc_table = alloc_table, .free_table = free_table};
    struct mm_layout layout = {.ram = map->ram, .ram_count = map->ram_count};
    struct tally tally = {map, 0};
    struct phys_range culprit;
    struct mm_space space;

    for (size_t i = 0; i < map->count; i++) {
        uint32_t type = map->entries[i].type;
        enum mm_region_kind kind = type == MEMMAP_MMIO ? MM_REGION_DEVICE : MM_REGION_CONFIG;

        if (type == MEMMAP_MMIO || type == MEMMAP_MMIO_PORT)
            assert_int_equal(mm_layout_add(&layout, kind, map->entries[i].range), OK);
    }
    assert_int_equal(mm_space_init(&space, format, &backend), OK);

    enum error error = mm_layout_build(&layout, &space, &culprit);
    assert_int_equal(mm_dump(&space, check_mapping, &tally), OK);
    if (error == OK)
        assert_int_equal(tally.cached_bytes, mappable_bytes(map, paging_page_bytes(format)));
    else
        assert_int_not_equal(culprit.bytes, 0);
    assert_int_equal(mm_space_destroy(&space), OK);
    assert_int_equal(table_bytes, 0);
    free(layout.regions);
    return error == OK;
}

static bool try_descriptors(struct memmap *map, struct span input)
{
    const struct paging_format *format = paging_formats[fuzz_take(&input, 1) % paging_format_count];
    size_t descriptor_bytes = (DESCRIPTOR_BYTES + fuzz_take(&input, 1)) % 128;
    struct phys_range excluded = {.base = paddr(fuzz_take(&input, 8))};

    excluded.bytes = fuzz_take(&input, 8);

    enum error error = memmap_parse(map, input.data, input.bytes, descriptor_bytes);
    bool whole =
        descriptor_bytes >= DESCRIPTOR_BYTES && input.bytes && input.bytes % descriptor_bytes == 0;

    assert_int_equal(error, whole ? OK : ERR_MALFORMED);
    if (error != OK)
        return false;
    assert_int_equal(memmap_exclude(map, &excluded, 1), OK);
    check_ram(map, excluded);
    return check_tables(map, format);
}

static void flush_nothing(vaddr_t start, uint64_t bytes)
{
    assert_true(start.value && bytes <= RAM_LOG_BYTES);
}

/* A log reads back whole, and not at all if a byte of its text or of its checksum has changed. */
static bool try_ram_log(struct span input)
{
    static struct ram_log_area area;
    size_t place = fuzz_take(&input, 2);
    uint8_t flipped = fuzz_take(&input, 1);
    struct ram_log log;
    size_t bytes;

    ram_log_start(&log, &area, flush_nothing);
    assert_int_equal(log.sink.write(&log.sink, (const char *)input.data, input.bytes), OK);
    place %= sizeof(area.seal) + input.bytes;
    ((uint8_t *)&area)[offsetof(struct ram_log_area, seal) + place] ^= flipped;

    enum error error = ram_log_check(&area, &bytes);
    bool length_changed = flipped && place < sizeof(uint32_t);

    if (!length_changed)
        assert_int_equal(error, flipped ? ERR_MALFORMED : OK);
    if (error == OK)
        assert_in_range(bytes, length_changed ? 0 : input.bytes, sizeof(area.text));
    return error == OK;
}

static bool run(struct span input)
{
    enum form form = fuzz_take(&input, 1) % FORM_COUNT;
    struct platform platform = {0};
    bool accepted;

    expect_fresh_log();
    if (form == FORM_RAM_LOG)
        return try_ram_log(input);
    if (form == FORM_DESCRIPTORS) {
        accepted = try_descriptors(&platform.memory, input);
    } else {
        accepted = fuzz_read_recording(recording_read_memmap, &platform, input);
        check_ram(&platform.memory, (struct phys_range){0});
    }
    fuzz_finish_snapshot(&platform);
    return accepted;
}

const struct fuzz_target fuzz_memmap = {prepare, run};
