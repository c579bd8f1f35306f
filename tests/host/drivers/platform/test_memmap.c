#include <stdlib.h>
#include <string.h>

#include "tests/host/drivers/platform/parser_support.h"

#define PAGE MEMMAP_PAGE_BYTES
#define WB MEMMAP_WRITE_BACK

/* 48 bytes, as real firmware's are. */
struct descriptor {
    uint64_t type, start, virtual_start, pages, attributes, padding;
};

#define ENTRY(type, start, bytes, attributes)             \
    {                                                     \
        type, start, 0, (bytes) / PAGE, attributes, ~0ull \
    }
#define FREE(start, bytes) ENTRY(MEMMAP_CONVENTIONAL, start, bytes, WB)

static struct memmap *parse(void **state, const struct descriptor *entries, size_t bytes)
{
    struct memmap *map = &((struct platform *)*state)->memory;

    memmap_free(map);
    assert_int_equal(memmap_parse(map, entries, bytes, sizeof(*entries)), OK);
    return map;
}

static void assert_ram(const struct memmap *map, size_t index, uint64_t start, uint64_t end)
{
    assert_true(index < map->ram_count);
    assert_int_equal(map->ram[index].base.value, start);
    assert_int_equal(phys_range_end(map->ram[index]), end);
}

static bool is_ram(const struct memmap *map, uint64_t start, uint64_t bytes)
{
    return memmap_is_ram(map, (struct phys_range){paddr(start), bytes});
}

CASE(only_write_back_ram_types_are_usable)
{
    static const char usable_types[] = "-uuuuuuu-uu-------";
    static const uint64_t unusable[] = {0x7, WB | 0x8000, WB | 0x40000};

    for (uint32_t type = 0; type < strlen(usable_types); type++) {
        struct descriptor entry = ENTRY(type, MIB, MIB, WB | 0x7 | BIT(16) | BIT(63));

        assert_int_equal(parse(state, &entry, sizeof(entry))->ram_count, usable_types[type] == 'u');
    }
    for (size_t i = 0; i < COUNT_OF(unusable); i++) {
        struct descriptor entry = ENTRY(MEMMAP_CONVENTIONAL, MIB, MIB, unusable[i]);

        assert_int_equal(parse(state, &entry, sizeof(entry))->ram_count, 0);
    }
}

static const struct descriptor untidy[] = {
    FREE(40 * TIB, GIB),
    ENTRY(MEMMAP_BOOT_DATA, 2 * MIB, 2 * MIB, WB),
    FREE(MIB, 2 * MIB),
    ENTRY(MEMMAP_RESERVED, 3 * MIB, PAGE, WB),
    ENTRY(MEMMAP_RESERVED, MIB, 0, WB),
    FREE(UINT64_MAX - PAGE + 1, 2 * PAGE),
    {MEMMAP_CONVENTIONAL, 8 * MIB, 0, BIT(52) + 1, WB, 0},
};

CASE(untidy_maps_are_sorted_merged_and_cut)
{
    struct memmap *map = parse(state, untidy, sizeof(untidy));

    assert_int_equal(map->count, 4);
    assert_int_equal(map->entries[0].range.base.value, MIB);
    assert_int_equal(notes_with("wraps around"), 2);
    assert_int_equal(map->ram_count, 3);
    assert_ram(map, 0, MIB, 3 * MIB);
    assert_ram(map, 1, 3 * MIB + PAGE, 4 * MIB);
    assert_ram(map, 2, 40 * TIB, 40 * TIB + GIB);
    assert_int_equal(memmap_ram_bytes(map), GIB + 3 * MIB - PAGE);

    assert_true(is_ram(map, MIB, 2 * MIB));
    assert_false(is_ram(map, MIB, 2 * MIB + 1));
    assert_false(is_ram(map, MIB - 1, 2));
    assert_false(is_ram(map, 40 * TIB, UINT64_MAX));
}

CASE(excluding_takes_every_page_touched)
{
    struct memmap *map = parse(state, untidy, sizeof(untidy));
    const struct phys_range ranges[] = {
        {paddr(MIB + PAGE - 1), 2}, {paddr(2 * MIB + 1), 0}, {paddr(4 * MIB - 1), UINT64_MAX}};
    paddr_t found;

    assert_int_equal(memmap_exclude(map, ranges, COUNT_OF(ranges)), OK);
    assert_int_equal(map->ram_count, 2);
    assert_ram(map, 0, MIB + 2 * PAGE, 3 * MIB);
    assert_ram(map, 1, 3 * MIB + PAGE, 4 * MIB - PAGE);
    assert_int_equal(memmap_find_free(map, PAGE, PAGE, PAGE, &found), OK);
    assert_int_equal(found.value, MIB + 2 * PAGE);
}

CASE(a_ceiling_hides_free_ram_but_leaves_it_mapped)
{
    static const struct descriptor two[] = {FREE(GIB, 2 * GIB), FREE(34 * GIB, GIB)};
    struct memmap *map = parse(state, two, sizeof(two));

    memmap_set_ceiling(map, 35 * GIB);
    assert_int_equal(map->ceiling, 0);
    memmap_set_ceiling(map, 2 * GIB);
    assert_int_equal(map->ceiling, 2 * GIB);
    assert_int_equal(map->unallocated_count, 1);
    assert_int_equal(phys_range_end(map->unallocated[0]), 2 * GIB);
    assert_true(is_ram(map, 34 * GIB, GIB));
}

static uint64_t find_free(const struct memmap *map, uint64_t bytes, uint64_t alignment,
                          uint64_t block_bytes)
{
    paddr_t found = paddr(0);

    assert_int_equal(memmap_find_free(map, bytes, alignment, block_bytes, &found), OK);
    return found.value;
}

CASE(free_memory_lies_inside_a_whole_block)
{
    static const struct descriptor entries[] = {
        FREE(0, 3 * PAGE),
        FREE(GIB - 8 * MIB, 8 * MIB),
        ENTRY(MEMMAP_LOADER_DATA, GIB, GIB - PAGE, WB),
        FREE(2 * GIB - PAGE, GIB + 4 * MIB),
    };
    struct memmap *map = parse(state, entries, sizeof(entries));
    paddr_t found;

    assert_int_equal(find_free(map, PAGE, PAGE, PAGE), PAGE);
    assert_int_equal(find_free(map, PAGE, PAGE, 2 * MIB), GIB - 8 * MIB);
    assert_int_equal(find_free(map, PAGE, PAGE, GIB), 2 * GIB - PAGE);
    assert_int_equal(find_free(map, 2 * PAGE, PAGE, GIB), 2 * GIB);
    assert_int_equal(find_free(map, PAGE, 2 * MIB, GIB), 2 * GIB);
    assert_int_equal(memmap_find_free(map, PAGE, PAGE, 2 * GIB, &found), ERR_NOT_FOUND);
    assert_int_equal(memmap_find_free(map, PAGE, 3, GIB, &found), ERR_INVALID);
    assert_int_equal(memmap_find_free(map, 2 * GIB, PAGE, GIB, &found), ERR_INVALID);
}

CASE(random_maps_agree_with_a_page_by_page_model)
{
    enum {
        PAGES = 96
    };
    static const uint32_t types[] = {MEMMAP_CONVENTIONAL, MEMMAP_BOOT_DATA, MEMMAP_RESERVED};
    unsigned short seed[3] = {4, 5, 6};

    for (unsigned round = 0; round < 2000; round++) {
        struct descriptor entries[10];
        bool ram[PAGES] = {0}, reserved[PAGES] = {0};

        for (size_t i = 0; i < COUNT_OF(entries); i++) {
            uint32_t type = types[nrand48(seed) % 3];
            uint64_t first = nrand48(seed) % (PAGES - 24), pages = nrand48(seed) % 24;

            entries[i] = (struct descriptor)ENTRY(type, first * PAGE, pages * PAGE, WB);
            memset((type == MEMMAP_RESERVED ? reserved : ram) + first, true, pages);
        }

        const struct memmap *map = parse(state, entries, sizeof(entries));
        for (uint64_t page = 0; page < PAGES; page++)
            assert_int_equal(is_ram(map, page * PAGE, PAGE), ram[page] && !reserved[page]);
    }
}

CASE(the_limit_is_reached_and_kept)
{
    struct descriptor *entries = calloc(MEMMAP_MAX_ENTRIES + 1, sizeof(*entries));
    size_t bytes = MEMMAP_MAX_ENTRIES * sizeof(*entries);
    struct memmap refused;

    for (size_t i = 0; i < MEMMAP_MAX_ENTRIES; i++)
        entries[i] = (struct descriptor)FREE(TIB - 2 * i * PAGE, PAGE);
    assert_int_equal(parse(state, entries, bytes)->ram_count, MEMMAP_MAX_ENTRIES);
    assert_int_equal(memmap_parse(&refused, entries, bytes + sizeof(*entries), sizeof(*entries)),
                     ERR_TOO_LARGE);
    assert_int_equal(memmap_parse(&refused, entries, 64, 32), ERR_MALFORMED);
    free(entries);
}

static void check_damaged(const uint8_t *input, size_t bytes)
{
    struct memmap map;
    bool whole = bytes && bytes % sizeof(struct descriptor) == 0;

    assert_int_equal(memmap_parse(&map, input, bytes, sizeof(struct descriptor)),
                     whole ? OK : ERR_MALFORMED);
    for (size_t i = 0; i < map.ram_count; i++) {
        assert_true(phys_range_end(map.ram[i]) > map.ram[i].base.value);
        assert_true(is_aligned(map.ram[i].base.value | map.ram[i].bytes, PAGE));
        assert_true(i == 0 || map.ram[i].base.value > phys_range_end(map.ram[i - 1]));
        for (size_t j = 0; j < map.count; j++)
            assert_false(map.entries[j].type == MEMMAP_RESERVED &&
                         phys_range_overlaps(map.entries[j].range, map.ram[i]));
    }
    memmap_free(&map);
}

CASE(damaged_maps_give_sound_ram)
{
    for_each_truncation(untidy, sizeof(untidy), check_damaged);
    for_seeded_mutations(untidy, sizeof(untidy), check_damaged);
}

FIXTURE(.setup = parser_setup, .teardown = parser_teardown);
