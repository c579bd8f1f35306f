#include "mm/layout.h"

#include <stdlib.h>

#include "tests/host/mm/mm_rig.h"

#define RAM_ATTRS (PAGE_RAM | PAGE_WRITE | PAGE_PINNED)
#define DEVICE_ATTRS (PAGE_DEVICE | PAGE_WRITE | PAGE_PINNED)
#define CONFIG_ATTRS (PAGE_STRICT | PAGE_WRITE | PAGE_PINNED)
#define UNIT (64 * KIB) /* whole pages in every format */

static struct mm_layout layout;
static struct phys_range failed_range;

static void add(enum mm_region_kind kind, uint64_t base, uint64_t bytes)
{
    assert_int_equal(mm_layout_add(&layout, kind, (struct phys_range){paddr(base), bytes}), OK);
}

/* Builds the regions added so far over one range of RAM, and forgets them. */
static enum error build(uint64_t ram_base, uint64_t ram_bytes)
{
    const struct phys_range ram = {paddr(ram_base), ram_bytes};

    layout.ram = &ram;
    layout.ram_count = 1;
    rig_unwatch(false);

    enum error error = mm_layout_build(&layout, &rig.space, &failed_range);
    free(layout.regions);
    layout = (struct mm_layout){0};
    return error;
}

static void expect_identity(uint64_t address, page_attrs attrs)
{
    struct manual_entry found = rig_translate(address);

    assert_int_equal(found.kind, MANUAL_LEAF);
    assert_int_equal(found.address, address);
    assert_int_equal(found.attrs, attrs);
}

CASE(ram_is_rounded_inward)
{
    assert_done(build(GIB + KIB, 3 * rig.page));
    assert_hole(GIB + rig.page - 1);
    expect_identity(GIB + rig.page, RAM_ATTRS);
    expect_identity(GIB + 3 * rig.page - 1, RAM_ATTRS);
    assert_hole(GIB + 3 * rig.page);
}

CASE(ram_without_a_whole_page_is_left_out)
{
    assert_done(build(GIB + KIB, rig.page));
    assert_int_equal(rig.tables, 1);
}

CASE(ram_at_zero_loses_its_first_page_and_keeps_large_ones_above)
{
    assert_done(build(0, 2 * rig.block));
    assert_hole(0);
    assert_hole(rig.page - 1);
    expect_identity(rig.page, RAM_ATTRS);
    assert_page(rig.block, rig.block, rig.block, RAM_ATTRS);
}

CASE(a_device_does_not_get_page_zero_either)
{
    add(MM_REGION_DEVICE, 0, 256);
    add(MM_REGION_CONFIG, 0, 2 * rig.page);
    assert_done(build(GIB, MIB));
    assert_hole(0);
    expect_identity(rig.page, CONFIG_ATTRS);
}

CASE(code_is_not_writable_and_nothing_else_is_executable)
{
    add(MM_REGION_CODE, GIB + UNIT, UNIT);
    add(MM_REGION_CONSTANTS, GIB + 2 * UNIT, UNIT);
    assert_done(build(GIB, GIB));
    expect_identity(GIB + UNIT - 1, RAM_ATTRS);
    expect_identity(GIB + UNIT, PAGE_EXEC | PAGE_PINNED);
    expect_identity(GIB + 2 * UNIT - 1, PAGE_EXEC | PAGE_PINNED);
    expect_identity(GIB + 2 * UNIT, PAGE_PINNED);
    expect_identity(GIB + 3 * UNIT, RAM_ATTRS);
}

CASE(each_of_many_stacks_has_its_guard)
{
    uint64_t end = GIB + 100 * UNIT;

    for (uint64_t guard = GIB; guard < end; guard += 2 * UNIT)
        add(MM_REGION_HOLE, guard, UNIT);
    assert_done(build(GIB, GIB));
    for (uint64_t guard = GIB; guard < end; guard += 2 * UNIT) {
        assert_hole(guard);
        assert_hole(guard + UNIT - 1);
        expect_identity(guard + UNIT, RAM_ATTRS);
    }
}

CASE(devices_are_rounded_outward_and_may_share_pages)
{
    add(MM_REGION_DEVICE, 4 * GIB + 3 * rig.page + 256, 8);
    add(MM_REGION_DEVICE, 4 * GIB + 3 * rig.page + 512, 8);
    add(MM_REGION_DEVICE, 4 * GIB + 8, 7 * rig.page);
    assert_done(build(GIB, MIB));
    assert_hole(4 * GIB - 1);
    for (uint64_t page = 0; page < 8; page++)
        expect_identity(4 * GIB + page * rig.page, DEVICE_ATTRS);
    assert_hole(4 * GIB + 8 * rig.page);
}

CASE(an_empty_device_range_maps_nothing)
{
    add(MM_REGION_DEVICE, 4 * GIB, 0);
    add(MM_REGION_DEVICE, 4 * GIB + 8, 0);
    assert_done(build(GIB, MIB));
    assert_hole(4 * GIB);
}

CASE(configuration_space_stays_strict_whichever_comes_first)
{
    add(MM_REGION_DEVICE, 4 * GIB, rig.block);
    add(MM_REGION_CONFIG, 4 * GIB + rig.page, 8);
    add(MM_REGION_CONFIG, 8 * GIB + rig.page, 8);
    add(MM_REGION_DEVICE, 8 * GIB, rig.block);
    assert_done(build(GIB, MIB));
    for (uint64_t base = 4 * GIB; base <= 8 * GIB; base += 4 * GIB) {
        expect_identity(base, DEVICE_ATTRS);
        expect_identity(base + rig.page, CONFIG_ATTRS);
        expect_identity(base + 2 * rig.page, DEVICE_ATTRS);
    }
}

CASE(a_device_that_overlaps_ram_is_the_culprit)
{
    add(MM_REGION_DEVICE, GIB - UNIT, UNIT + 8);
    assert_int_equal(build(GIB, MIB), ERR_EXISTS);
    assert_int_equal(failed_range.base.value, GIB - UNIT);
    expect_identity(GIB, RAM_ATTRS);
}

CASE(a_device_range_that_wraps_is_the_culprit)
{
    add(MM_REGION_DEVICE, -UINT64_C(4096), 8192);
    assert_int_equal(build(GIB, MIB), ERR_RANGE);
    assert_int_equal(failed_range.bytes, 8192);
}

CASE(code_outside_ram_is_the_culprit)
{
    add(MM_REGION_CODE, GIB + MIB, UNIT);
    assert_int_equal(build(GIB, MIB), ERR_UNMAPPED);
    assert_int_equal(failed_range.base.value, GIB + MIB);
}

CASE(ram_that_reaches_the_scratch_window_is_the_culprit)
{
    uint64_t scratch = BIT(rig.manual->address_bits) - 4 * TIB;

    assert_int_equal(mm_scratch_start(rig.space.format).value, scratch);
    assert_int_equal(build(scratch - UNIT, 2 * UNIT), ERR_RANGE);
    assert_int_equal(failed_range.base.value, scratch - UNIT);
}

FIXTURE(.setup = rig_set_up, .teardown = rig_tear_down, .next_group = rig_next_format);
