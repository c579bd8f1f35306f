/* Unmap, protect, retype, split and collapse, under the eyes of the model in mm_tlb.h. */
#include "tests/host/mm/mm_rig.h"

static enum error unmap(uint64_t offset, uint64_t bytes)
{
    return mm_unmap(&rig.space, vaddr(VIRT + offset), bytes);
}

static enum error protect(uint64_t offset, uint64_t bytes, page_attrs permissions)
{
    return mm_protect(&rig.space, vaddr(VIRT + offset), bytes, permissions);
}

static enum error retype(uint64_t offset, uint64_t bytes, enum page_type type)
{
    return mm_retype(&rig.space, vaddr(VIRT + offset), bytes, type);
}

static enum error split(uint64_t offset, uint64_t bytes, uint64_t page_bytes)
{
    return mm_split(&rig.space, vaddr(VIRT + offset), bytes, page_bytes);
}

static enum error collapse(uint64_t offset, uint64_t bytes)
{
    return mm_collapse(&rig.space, vaddr(VIRT + offset), bytes);
}

static uint64_t largest_page(void)
{
    return BIT(63 - __builtin_clzll(manual_page_sizes(rig.manual)));
}

static void write_to(uint64_t offset)
{
    struct manual_entry found;

    manual_touch(rig.manual, manual_walk(rig.manual, rig.space.root, VIRT + offset, &found), true);
}

CASE(unmapping_the_last_page_frees_every_table_but_the_root)
{
    rig_map_ram(0, 2 * rig.page, 0);
    assert_done(unmap(0, rig.page));
    assert_int_equal(rig.tables, rig.manual->levels);
    assert_ram(rig.page, rig.page, PAGE_WRITE);
    assert_done(unmap(rig.page, rig.page));
    assert_int_equal(rig.tables, 1);
    assert_hole(VIRT + rig.page);
}

CASE(unmapping_everything_passes_over_holes_and_breaks_a_subtree_once)
{
    rig_map_ram(rig.page, rig.page, 0);
    rig_map_ram(3 * rig.block, rig.block + rig.run, 0);
    assert_done(mm_unmap(&rig.space, vaddr(0), BIT(rig.manual->address_bits)));
    assert_int_equal(rig.tables, 1);
    assert_int_equal(rig.invalidations, 1);
    assert_done(unmap(0, rig.block));
    assert_int_equal(rig.invalidations, 1);
}

CASE(a_hole_in_a_block_breaks_it_once_and_keeps_the_largest_pages_around)
{
    rig_map_ram(0, rig.block, 0);
    assert_done(unmap(rig.page, rig.page));
    assert_int_equal(rig.invalidations, 1);
    assert_ram(0, rig.page, PAGE_WRITE);
    assert_hole(VIRT + rig.page);
    assert_ram(2 * rig.page, rig.page, PAGE_WRITE);
    assert_ram(rig.block - 1, rig.run, PAGE_WRITE);
}

CASE(changing_one_page_of_a_run_dissolves_that_run_alone)
{
    rig_map_ram(0, 3 * rig.run, 0);
    assert_done(protect(2 * rig.run - rig.page, rig.page, PAGE_EXEC));
    assert_ram(0, rig.run, PAGE_WRITE);
    assert_ram(2 * rig.run - rig.page, rig.page, PAGE_EXEC);
    assert_ram(2 * rig.run - 2 * rig.page, rig.page, PAGE_WRITE);
    assert_ram(2 * rig.run, rig.run, PAGE_WRITE);
}

CASE(protecting_whole_pages_keeps_their_size_and_type_and_needs_no_memory)
{
    assert_done(rig_map(VIRT, PHYS, rig.block + 2 * rig.run, PAGE_WC | PAGE_WRITE, 0));
    rig.allocations_left = 0;
    assert_done(protect(0, rig.block + 2 * rig.run, 0));
    assert_ram(0, rig.block, PAGE_WC);
    assert_ram(rig.block + rig.run, rig.run, PAGE_WC);
    assert_int_equal(rig.invalidations, 2);
}

CASE(a_change_to_what_is_already_so_breaks_nothing)
{
    rig_map_ram(0, rig.block + rig.run, 0);
    assert_done(protect(0, rig.block + rig.run, PAGE_WRITE));
    assert_done(retype(0, rig.block + rig.run, PAGE_RAM));
    assert_done(split(0, rig.block + rig.run, rig.block));
    assert_done(collapse(0, rig.block + rig.run));
    assert_int_equal(rig.invalidations, 0);
}

CASE(one_page_can_be_cut_from_the_largest_and_collapsed_back_into_it)
{
    uint64_t size = largest_page();

    rig_map_ram(0, size, 0);
    uint64_t before = rig_census().hash;
    assert_done(protect(size / 2, rig.page, 0));
    assert_ram(size / 2, rig.page, 0);
    assert_ram(size / 2 + rig.page, rig.page, PAGE_WRITE);
    assert_ram(size / 2 + rig.block, rig.block, PAGE_WRITE);
    assert_done(protect(size / 2, rig.page, PAGE_WRITE));
    assert_done(collapse(0, size));
    assert_ram(size / 2, size, PAGE_WRITE);
    assert_int_equal(rig_census().hash, before);
    assert_int_equal(rig.tables, rig_census().tables);
}

CASE(a_hole_or_a_bad_request_refuses_the_whole_change)
{
    rig_map_ram(0, rig.block, 0);
    assert_done(rig_map(VIRT + rig.block, PHYS, rig.page, PAGE_DEVICE, 0));
    assert_refused(protect(rig.page, rig.block + rig.page, 0), ERR_UNMAPPED);
    assert_refused(retype(rig.page, rig.block + rig.page, PAGE_WC), ERR_UNMAPPED);
    assert_refused(split(rig.page, rig.block + rig.page, rig.page), ERR_UNMAPPED);
    assert_refused(protect(rig.page, rig.block, PAGE_EXEC), ERR_INVALID);
    assert_refused(protect(0, rig.page, PAGE_EXEC | PAGE_WRITE), ERR_INVALID);
    assert_refused(protect(0, rig.page, PAGE_PINNED), ERR_INVALID);
    assert_refused(retype(0, rig.page, (enum page_type)4), ERR_INVALID);
    assert_refused(split(0, rig.block, 0), ERR_RANGE);
    assert_refused(unmap(1, rig.page), ERR_ALIGNMENT);
    assert_refused(collapse(0, 0), ERR_RANGE);
}

CASE(code_cannot_become_device_memory)
{
    assert_done(rig_map(VIRT, PHYS, rig.page, PAGE_EXEC, 0));
    assert_refused(retype(0, rig.page, PAGE_DEVICE), ERR_INVALID);
}

CASE(a_change_that_cannot_split_both_ends_splits_neither)
{
    rig_map_ram(0, 2 * rig.block, 0);
    rig.allocations_left = 1;
    assert_refused(unmap(rig.page, rig.block), ERR_NO_MEMORY);
    rig.allocations_left = 2;
    assert_done(unmap(rig.page, rig.block));
}

CASE(only_memory_that_stops_being_cacheable_is_flushed)
{
    rig_map_ram(0, rig.block, 0);
    assert_done(retype(rig.run, rig.run, PAGE_WC));
    assert_ram(rig.run, rig.run, PAGE_WC | PAGE_WRITE);
    assert_int_equal(rig.flushed.base.value, VIRT + rig.run);
    assert_int_equal(rig.flushed.bytes, rig.run);
    rig.flushed.bytes = 0;
    assert_done(retype(rig.run, rig.run, PAGE_STRICT));
    assert_done(retype(rig.run, rig.run, PAGE_RAM));
    assert_int_equal(rig.flushed.bytes, 0);
}

CASE(a_split_goes_down_to_the_size_asked_for_and_no_further)
{
    rig_map_ram(0, 2 * rig.block, 0);
    assert_done(split(0, rig.block, rig.run));
    assert_ram(rig.block - 1, rig.run, PAGE_WRITE);
    assert_done(split(0, rig.run, rig.page));
    assert_ram(rig.run - 1, rig.page, PAGE_WRITE);
    assert_ram(rig.run, rig.run, PAGE_WRITE);
    assert_ram(rig.block, rig.block, PAGE_WRITE);
}

CASE(a_collapse_merges_only_what_lies_wholly_in_its_range)
{
    rig_map_ram(0, 3 * rig.block, rig.page);
    assert_done(collapse(rig.page, 3 * rig.block - 2 * rig.page));
    assert_ram(2 * rig.block, rig.run, PAGE_WRITE);
    assert_ram(3 * rig.block - 1, rig.page, PAGE_WRITE);
    assert_ram(rig.page, rig.page, PAGE_WRITE);
    assert_ram(rig.run, rig.run, PAGE_WRITE);
    assert_ram(rig.block, rig.block, PAGE_WRITE);
}

CASE(a_collapse_into_a_block_makes_no_runs_on_the_way)
{
    rig_map_ram(0, rig.block, rig.page);
    assert_done(collapse(0, rig.block));
    assert_int_equal(rig.invalidations, 1);
}

CASE(a_collapse_stops_at_a_page_that_is_missing_different_or_elsewhere)
{
    uint64_t last = rig.block - rig.page;

    rig_map_ram(0, last, rig.page);
    assert_done(collapse(0, rig.block));
    assert_hole(VIRT + last);
    assert_done(rig_map(VIRT + last, PHYS + last, rig.page, 0, 0));
    assert_done(collapse(0, rig.block));
    assert_ram(last, rig.page, 0);
    assert_done(unmap(last, rig.page));
    assert_done(rig_map(VIRT + last, PHYS, rig.page, PAGE_WRITE, 0));
    assert_done(collapse(0, rig.block));
    assert_page(VIRT + last, PHYS, rig.page, PAGE_WRITE);
    assert_ram(0, rig.run, PAGE_WRITE);
}

CASE(a_collapse_respects_the_targets_alignment_and_the_cpus_limit)
{
    assert_done(rig_map(VIRT, PHYS + rig.page, rig.block, 0, 0));
    rig_map_ram(rig.block, rig.block, rig.page);
    assert_done(collapse(0, rig.block));
    assert_page(VIRT, PHYS + rig.page, rig.page, 0);
    rig.backend.largest_page_bytes = rig.page;
    assert_done(collapse(rig.block, rig.block));
    assert_ram(rig.block, rig.page, PAGE_WRITE);
}

CASE(pinned_pages_change_only_while_the_space_is_not_live)
{
    assert_done(rig_map(VIRT, PHYS, rig.block, PAGE_PINNED, rig.page));
    assert_refused(unmap(0, rig.block), ERR_BUSY);
    assert_refused(protect(0, rig.page, PAGE_WRITE), ERR_BUSY);
    assert_refused(retype(0, rig.page, PAGE_WC), ERR_BUSY);
    assert_done(collapse(0, rig.block));
    assert_ram(0, rig.page, PAGE_PINNED);
    rig_unwatch(false);
    assert_done(collapse(0, rig.block));
    assert_ram(0, rig.block, PAGE_PINNED);
    assert_done(protect(0, rig.page, PAGE_EXEC));
    assert_ram(0, rig.page, PAGE_PINNED | PAGE_EXEC);
    assert_int_equal(rig.invalidations, 0);
}

CASE(tracking_can_be_started_again_on_a_used_page)
{
    rig_map_ram(0, rig.run, 0);
    assert_done(protect(0, rig.run, PAGE_WRITE | PAGE_TRACK));
    assert_ram(0, rig.page, PAGE_WRITE);
    rig_unwatch(true);
    write_to(rig.run - 1);
    assert_true(rig_translate(VIRT + rig.run - 1).dirty);
    assert_done(protect(0, rig.run, PAGE_WRITE | PAGE_TRACK));
    assert_false(rig_translate(VIRT + rig.run - 1).dirty);
    assert_false(rig_translate(VIRT + rig.run - 1).accessed);
}

/* Otherwise a CPU that leaves these bits to software would go on faulting. */
CASE(protecting_without_tracking_ends_it_even_if_nothing_else_changes)
{
    rig_unwatch(true);
    assert_done(rig_map(VIRT, PHYS, 2 * rig.page, PAGE_WRITE | PAGE_TRACK, 0));
    write_to(0);
    assert_done(protect(0, 2 * rig.page, PAGE_WRITE));
    assert_true(rig_translate(VIRT + rig.page).accessed);
    assert_true(rig_translate(VIRT + rig.page).dirty);
}

CASE(a_split_that_leaves_a_tracked_page_alone_leaves_its_record_alone)
{
    assert_done(rig_map(VIRT, PHYS, rig.page, PAGE_WRITE | PAGE_TRACK, 0));
    assert_done(split(0, rig.page, rig.page));
    assert_false(rig_translate(VIRT).accessed);
}

CASE(a_table_whose_invalidation_timed_out_is_never_freed)
{
    struct manual_entry found;

    rig_unwatch(true);
    rig_map_ram(0, rig.block, rig.page);
    size_t tables = rig.tables;
    uint64_t *table = manual_walk(rig.manual, rig.space.root, VIRT, &found);

    rig.invalidation_result = ERR_TIMEOUT;
    assert_int_equal(rig_settle(collapse(0, rig.block)), ERR_TIMEOUT);
    assert_ram(0, rig.block, PAGE_WRITE);
    assert_done(mm_reclaim(&rig.space));
    assert_int_equal(rig.tables, tables);
    rig.backend.free_table(&rig.backend, table, rig.page);
}

FIXTURE(.setup = rig_set_up, .teardown = rig_tear_down, .next_group = rig_next_format);
