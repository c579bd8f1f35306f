#include "tests/host/mm/mm_rig.h"

#define MAX_RANGES 8

static struct mm_mapping ranges[MAX_RANGES];
static size_t range_count;

static void collect(const struct mm_mapping *mapping, void *context)
{
    assert_ptr_equal(context, ranges);
    assert_true(range_count < MAX_RANGES);
    ranges[range_count++] = *mapping;
}

static size_t dump(void)
{
    range_count = 0;
    assert_done(mm_dump(&rig.space, collect, ranges));
    return range_count;
}

static void expect_range(size_t index, uint64_t offset, uint64_t bytes, uint64_t page_bytes)
{
    assert_int_equal(ranges[index].start.value, VIRT + offset);
    assert_int_equal(ranges[index].target.value, PHYS + offset);
    assert_int_equal(ranges[index].bytes, bytes);
    assert_int_equal(ranges[index].attrs, PAGE_WRITE);
    assert_int_equal(ranges[index].page_bytes, page_bytes);
}

CASE(a_new_space_is_one_empty_table)
{
    assert_int_equal(rig.tables, 1);
    assert_hole(0);
    assert_hole(VIRT);
    assert_int_equal(dump(), 0);
}

CASE(one_page_takes_one_table_per_level_and_leaves_its_neighbours_unmapped)
{
    rig_map_ram(rig.page, rig.page, 0);
    assert_int_equal(rig.tables, rig.manual->levels);
    assert_hole(VIRT + rig.page - 1);
    assert_ram(rig.page, rig.page, PAGE_WRITE);
    assert_ram(2 * rig.page - 1, rig.page, PAGE_WRITE);
    assert_hole(VIRT + 2 * rig.page);
    assert_int_equal(rig.invalidations, 0);
}

CASE(a_range_climbs_through_every_page_size_and_down_again)
{
    uint64_t sizes = manual_page_sizes(rig.manual);
    uint64_t middle = 32 * GIB;

    /* Each size is one bit, so the mask is also the length of one page of each. */
    rig_map_ram(middle - sizes, 2 * sizes, 0);
    for (uint64_t rest = sizes; rest; rest &= rest - 1) {
        uint64_t size = rest & -rest;

        assert_ram(middle - rest, size, PAGE_WRITE);
        assert_ram(middle + rest - 1, size, PAGE_WRITE);
    }
    assert_hole(VIRT + middle - sizes - 1);
    assert_hole(VIRT + middle + sizes);
}

CASE(the_targets_alignment_limits_the_page_size)
{
    assert_done(rig_map(VIRT, PHYS + rig.page, rig.block, 0, 0));
    assert_page(VIRT, PHYS + rig.page, rig.page, 0);
    assert_done(rig_map(VIRT + rig.block, PHYS + rig.run, rig.block, 0, 0));
    assert_page(VIRT + rig.block, PHYS + rig.run, rig.run, 0);
}

CASE(the_request_and_the_cpu_each_limit_the_page_size)
{
    rig_map_ram(0, rig.block, rig.page);
    assert_ram(0, rig.page, PAGE_WRITE);
    rig_map_ram(rig.block, rig.block, rig.block - rig.page);
    assert_ram(rig.block, rig.run, PAGE_WRITE);
    rig.backend.largest_page_bytes = rig.block;
    rig_map_ram(16 * GIB, 16 * GIB, 0);
    assert_ram(16 * GIB, rig.block, PAGE_WRITE);
}

CASE(a_cpu_limit_below_the_smallest_page_means_the_smallest_page)
{
    rig.backend.largest_page_bytes = rig.page / 2;
    rig_map_ram(0, rig.run, 0);
    assert_ram(0, rig.page, PAGE_WRITE);
}

CASE(tracked_pages_start_unused_and_form_no_run)
{
    assert_done(rig_map(VIRT, PHYS, rig.run, PAGE_WRITE | PAGE_TRACK, 0));
    assert_ram(0, rig.page, PAGE_WRITE);
    assert_false(rig_translate(VIRT).accessed);
    assert_false(rig_translate(VIRT).dirty);
}

CASE(both_ends_of_both_address_ranges_can_be_mapped)
{
    uint64_t last = BIT(rig.manual->address_bits) - rig.page;
    uint64_t last_target = BIT(rig.manual->regime == MANUAL_X86 ? 52 : 48) - rig.page;

    assert_done(rig_map(0, last_target, rig.page, 0, 0));
    assert_done(rig_map(last, 0, rig.page, 0, 0));
    assert_page(0, last_target, rig.page, 0);
    assert_page(last, 0, rig.page, 0);
    assert_refused(rig_map(VIRT, last_target, 2 * rig.page, 0, 0), ERR_RANGE);
}

CASE(misaligned_requests_are_refused)
{
    uint64_t half = rig.page / 2;

    assert_refused(rig_map(VIRT + half, PHYS, rig.page, 0, 0), ERR_ALIGNMENT);
    assert_refused(rig_map(VIRT, PHYS + half, rig.page, 0, 0), ERR_ALIGNMENT);
    assert_refused(rig_map(VIRT, PHYS, rig.page + half, 0, 0), ERR_ALIGNMENT);
    assert_refused(rig_map(VIRT, PHYS, rig.page, 0, half), ERR_ALIGNMENT);
}

CASE(empty_wrapping_and_unreachable_ranges_are_refused)
{
    uint64_t limit = BIT(rig.manual->address_bits);

    assert_refused(rig_map(VIRT, PHYS, 0, 0, 0), ERR_RANGE);
    assert_refused(rig_map(limit, PHYS, rig.page, 0, 0), ERR_RANGE);
    assert_refused(rig_map(limit - rig.page, PHYS, 2 * rig.page, 0, 0), ERR_RANGE);
    assert_refused(rig_map(VIRT, PHYS, -rig.page, 0, 0), ERR_RANGE);
    assert_refused(rig_map(VIRT, -rig.page, 2 * rig.page, 0, 0), ERR_RANGE);
    rig.backend.physical_bits = 36;
    assert_refused(rig_map(VIRT, BIT(36) - rig.page, 2 * rig.page, 0, 0), ERR_RANGE);
    assert_done(rig_map(VIRT, BIT(36) - rig.page, rig.page, 0, 0));
}

CASE(unsafe_and_inexpressible_attributes_are_refused)
{
    enum error user = rig.manual->regime == MANUAL_ARM_EL2_ALONE ? ERR_UNSUPPORTED : ERR_INVALID;

    assert_refused(rig_map(VIRT, PHYS, rig.page, PAGE_WRITE | PAGE_EXEC, 0), ERR_INVALID);
    assert_refused(rig_map(VIRT, PHYS, rig.page, PAGE_DEVICE | PAGE_EXEC, 0), ERR_INVALID);
    assert_refused(rig_map(VIRT, PHYS, rig.page, PAGE_USER | PAGE_EXEC, 0), user);
    assert_refused(rig_map(VIRT, PHYS, rig.page, PAGE_USER_EXEC, 0), user);
    assert_refused(rig_map(VIRT, PHYS, rig.page, PAGE_USER | PAGE_USER_EXEC | PAGE_WRITE, 0), user);
    assert_refused(rig_map(VIRT, PHYS, rig.page, 1U << 20, 0), ERR_UNSUPPORTED);
}

CASE(any_overlap_refuses_the_whole_request)
{
    rig_map_ram(2 * rig.block - rig.page, rig.page, 0);
    rig_map_ram(3 * rig.block, rig.block, 0);
    assert_refused(rig_map(VIRT, PHYS, 2 * rig.block, 0, 0), ERR_EXISTS);
    assert_refused(rig_map(VIRT, PHYS, 2 * rig.block, 0, rig.page), ERR_EXISTS);
    assert_refused(rig_map(VIRT + 2 * rig.block, PHYS, rig.block + rig.page, 0, 0), ERR_EXISTS);
}

CASE(running_out_of_memory_at_any_table_changes_nothing)
{
    /* Two pages, on either side of a boundary between the root's entries. */
    uint64_t start = rig.manual->entry_bytes[rig.manual->levels - 1] - rig.page;
    size_t needed = 2 * (rig.manual->levels - 1);

    for (size_t allowed = 0; allowed < needed; allowed++) {
        rig.allocations_left = allowed;
        assert_refused(rig_map(start, PHYS, 2 * rig.page, 0, 0), ERR_NO_MEMORY);
    }
    rig.allocations_left = needed;
    assert_done(rig_map(start, PHYS, 2 * rig.page, 0, 0));
}

CASE(a_space_that_got_no_root_can_still_be_destroyed)
{
    struct mm_space space;

    rig.allocations_left = 0;
    assert_int_equal(mm_space_init(&space, rig.space.format, &rig.backend), ERR_NO_MEMORY);
    assert_int_equal(mm_space_destroy(&space), OK);
    assert_int_equal(rig.tables, 1);
}

CASE(a_live_space_cannot_be_destroyed)
{
    assert_refused(mm_space_destroy(&rig.space), ERR_BUSY);
}

CASE(four_tebibytes_take_table_memory_in_proportion_to_their_entries)
{
    rig_unwatch(false);
    /* The second round is a CPU without the largest blocks. */
    for (unsigned level = rig.manual->leaf_levels - 1; level > 0; level--) {
        uint64_t entries = 4 * TIB / rig.manual->entry_bytes[level];
        uint64_t full_tables = entries * sizeof(uint64_t) / rig.page;

        rig.backend.largest_page_bytes = rig.manual->entry_bytes[level];
        assert_done(rig_map(0, 0, 4 * TIB, PAGE_WRITE, 0));
        assert_in_range(rig.tables, full_tables,
                        full_tables + full_tables / 256 + rig.manual->levels);
        assert_page(4 * TIB - 1, 4 * TIB - 1, rig.manual->entry_bytes[level], PAGE_WRITE);
        assert_done(mm_unmap(&rig.space, vaddr(0), 4 * TIB));
    }
}

CASE(a_dump_merges_across_tables_and_parts_page_sizes)
{
    rig_map_ram(rig.block - 2 * rig.page, 4 * rig.page, 0);
    rig_map_ram(2 * rig.block - rig.run, rig.run + 2 * rig.block, 0);
    assert_int_equal(dump(), 3);
    expect_range(0, rig.block - 2 * rig.page, 4 * rig.page, rig.page);
    expect_range(1, 2 * rig.block - rig.run, rig.run, rig.run);
    expect_range(2, 2 * rig.block, 2 * rig.block, rig.block);
}

CASE(a_dump_parts_neighbours_that_differ_in_attributes_target_or_place)
{
    rig_map_ram(0, rig.page, 0);
    assert_done(rig_map(VIRT + rig.page, PHYS + rig.page, rig.page, 0, 0));
    assert_done(rig_map(VIRT + 2 * rig.page, PHYS + 3 * rig.page, rig.page, 0, 0));
    assert_done(rig_map(VIRT + 4 * rig.page, PHYS + 4 * rig.page, rig.page, 0, 0));
    assert_int_equal(dump(), 4);
    expect_range(0, 0, rig.page, rig.page);
}

FIXTURE(.setup = rig_set_up, .teardown = rig_tear_down, .next_group = rig_next_format);
