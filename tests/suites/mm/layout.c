/* The map that Plumb itself runs on. */
#include <inttypes.h>

#include "arch/image.h"
#include "arch/mmu.h"
#include "tests/suites/pages.h"

struct survey {
    uint64_t ram_bytes[64]; /* by log2 of the page size */
    uint64_t code_bytes;
};

static void check_largest_pages(const struct mm_mapping *mapping)
{
    uint64_t larger = next_page_size(mapping->page_bytes);
    uint64_t end = mapping->start.value + mapping->bytes;

    if (!larger)
        return;
    for (uint64_t at = align_up(mapping->start.value, larger); at + larger <= end; at += larger) {
        CHECK(mmu_uniform_bytes(paddr(at)) < larger, "0x%" PRIx64 ": expected a %s page, actual %s",
              at, size_text(larger).text, size_text(mapping->page_bytes).text);
    }
}

static void survey_mapping(const struct mm_mapping *mapping, void *context)
{
    struct survey *survey = context;
    struct phys_range range = {mapping->target, mapping->bytes};

    CHECK_EQ(mapping->target.value, mapping->start.value);
    expect_mapped(mapping, mapping->start);
    expect_mapped(mapping, vaddr_add(mapping->start, mapping->bytes - 1));
    if (mapping->attrs & (PAGE_EXEC | PAGE_USER_EXEC)) {
        CHECK(!(mapping->attrs & PAGE_WRITE), "0x%" PRIx64 " is writable and executable",
              range.base.value);
        survey->code_bytes += mapping->bytes;
    }
    if (page_type_of(mapping->attrs) == PAGE_RAM) {
        CHECK(memmap_is_ram(&test_platform()->memory, range),
              "0x%" PRIx64 "+0x%" PRIx64 " is cacheable, but not all RAM", range.base.value,
              range.bytes);
        /* Only RAM: adjacent devices are mapped separately, though the dump merges them. */
        check_largest_pages(mapping);
        survey->ram_bytes[__builtin_ctzll(mapping->page_bytes)] += mapping->bytes;
    }
}

/* All that whole pages can cover, but for page zero and the holes that Plumb makes. */
static uint64_t mappable_ram_bytes(void)
{
    const struct memmap *map = &test_platform()->memory;
    uint64_t page_bytes = test_page_bytes();
    uint64_t total = 0;

    for (size_t i = 0; i < map->ram_count; i++) {
        uint64_t start = align_up(max_u64(map->ram[i].base.value, 1), page_bytes);

        total += max_u64(align_down(phys_range_end(map->ram[i]), page_bytes), start) - start;
    }
    return total - cpu_count * CPU_STACK_COUNT * CPU_GRANULE_BYTES - test_unmapped_ram().bytes;
}

TEST(mm_layout, "mm.layout", TEST_PER_FORMAT)
{
    struct survey survey = {0};
    struct message counts = {0};
    uint64_t ram_bytes = 0;

    REQUIRE_OK(mm_dump(test_space(), survey_mapping, &survey));
    FOR_EACH_PAGE_SIZE (bytes) {
        uint64_t mapped = survey.ram_bytes[__builtin_ctzll(bytes)];

        message_add(&counts, ", %" PRIu64 " x %s", mapped / bytes, size_text(bytes).text);
        ram_bytes += mapped;
    }
    test_detail("root table 0x%" PRIx64 "%s", identity_paddr(test_space()->root).value,
                counts.text);
    CHECK_EQ(ram_bytes, mappable_ram_bytes());
    CHECK_EQ(survey.code_bytes, (uint64_t)(image_text_end - image_text_start));
}

TEST(mm_guards, "mm.guards", TEST_PER_FORMAT)
{
    expect_unmapped(vaddr(0));
    expect_fault(vaddr(0), ACCESS_READ, FAULT_UNMAPPED);
    expect_fault(vaddr_of(image_text_start), ACCESS_WRITE, FAULT_FORBIDDEN);
    expect_fault(vaddr_of(image_rodata_start), ACCESS_WRITE, FAULT_FORBIDDEN);
    expect_fault(vaddr_of(image_rodata_start), ACCESS_EXECUTE, FAULT_FORBIDDEN);
    expect_fault(vaddr_of(image_data_start), ACCESS_EXECUTE, FAULT_FORBIDDEN);
    for (unsigned i = 0; i < cpu_count; i++) {
        for (size_t j = 0; j < CPU_STACK_COUNT; j++) {
            uintptr_t low = cpus[i].stacks[j].low;

            expect_fault(vaddr(low - sizeof(uint64_t)), ACCESS_WRITE, FAULT_UNMAPPED);
            expect_fault(vaddr(low), ACCESS_EXECUTE, FAULT_FORBIDDEN);
        }
    }
}
