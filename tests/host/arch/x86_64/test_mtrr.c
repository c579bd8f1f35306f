#include "arch/x86_64/mtrr.h"

#include "tests/host/mm/mm_rig.h"

#define UC 0
#define WC 1
#define WT 4
#define WB 6
#define FIXED 0x400
#define ENABLED 0x800

static struct mtrr_state mtrrs;

static void set_default(uint64_t value)
{
    mtrrs = (struct mtrr_state){.default_type = value};
}

static void add_pair(uint64_t base, uint64_t mask, unsigned type)
{
    mtrrs.pairs[mtrrs.pair_count].base = base | type;
    mtrrs.pairs[mtrrs.pair_count++].mask = mask | ENABLED;
}

/* As on a CPU with 46 address bits. */
static void add_range(uint64_t base, uint64_t bytes, unsigned type)
{
    add_pair(base, BIT(46) - bytes, type);
}

static uint64_t uniform(uint64_t address)
{
    return mtrr_uniform_bytes(&mtrrs, paddr(address));
}

static uint64_t backend_uniform(struct mm_backend *backend, paddr_t address)
{
    (void)backend;
    return uniform(address.value);
}

CASE(disabled_ranges_set_no_limit)
{
    set_default(FIXED | WB);
    add_range(2 * MIB, MIB, UC);
    assert_true(uniform(0) >= GIB);
    set_default(ENABLED | WB);
    add_range(2 * MIB, MIB, UC);
    mtrrs.pairs[0].mask &= ~ENABLED;
    assert_true(uniform(0) >= GIB);
}

CASE(fixed_ranges_limit_the_first_mebibyte_to_small_pages)
{
    set_default(ENABLED | FIXED | WB);
    assert_int_equal(uniform(0), 4 * KIB);
    assert_int_equal(uniform(MIB - 8), 8);
    assert_true(uniform(MIB) >= GIB);
}

CASE(a_range_has_an_edge_at_each_end)
{
    set_default(ENABLED | WB);
    add_range(3 * GIB, 256 * MIB, UC);
    assert_int_equal(uniform(3 * GIB - MIB), MIB);
    assert_int_equal(uniform(3 * GIB + MIB), 255 * MIB);
    assert_true(uniform(3 * GIB + 256 * MIB) >= GIB);
}

CASE(neighbours_of_one_type_have_no_edge_between_them)
{
    set_default(ENABLED | UC);
    add_range(0, 256 * MIB, WB);
    add_range(256 * MIB, 128 * MIB, WB);
    add_range(384 * MIB, MIB, WC);
    assert_int_equal(uniform(0), 384 * MIB);
}

CASE(where_ranges_overlap_uncached_beats_all_and_write_through_beats_write_back)
{
    set_default(ENABLED | WB);
    add_range(0, 16 * MIB, UC);
    add_range(4 * MIB, MIB, WB);
    add_range(16 * MIB, 16 * MIB, WT);
    add_range(20 * MIB, MIB, WB);
    assert_int_equal(uniform(0), 16 * MIB);
    assert_int_equal(uniform(16 * MIB), 16 * MIB);
}

CASE(a_mask_that_is_too_short_repeats_its_range)
{
    set_default(ENABLED | WB);
    add_pair(3 * GIB + 2 * MIB, BIT(36) - MIB, UC);
    assert_int_equal(uniform(64 * GIB + 3 * GIB), 2 * MIB);
}

CASE(a_mask_with_a_gap_makes_stripes)
{
    set_default(ENABLED | WB);
    add_pair(MIB, (BIT(46) - MIB) & ~(4 * MIB), UC);
    assert_int_equal(uniform(2 * MIB), 3 * MIB);
    assert_int_equal(uniform(5 * MIB), MIB);
}

static void expect_pages_around(uint64_t small)
{
    assert_page(0, 0, 4 * KIB, 0);
    assert_page(2 * MIB - 1, 2 * MIB - 1, 4 * KIB, 0);
    assert_page(2 * MIB, 2 * MIB, 2 * MIB, 0);
    assert_page(GIB, GIB, GIB, 0);
    assert_page(small - 1, small - 1, 2 * MIB, 0);
    assert_page(small, small, 4 * KIB, 0);
    assert_page(small + 2 * MIB, small + 2 * MIB, 2 * MIB, 0);
    assert_page(3 * GIB, 3 * GIB, GIB, 0);
}

CASE(neither_a_map_nor_a_collapse_makes_a_large_page_over_two_types)
{
    uint64_t small = 2 * GIB + 6 * MIB;

    set_default(ENABLED | FIXED | WB);
    add_range(small + MIB, 64 * KIB, WC);
    add_range(3 * GIB, GIB, UC);
    rig.backend.uniform_bytes = backend_uniform;
    assert_done(rig_map(0, 0, 4 * GIB, 0, 0));
    expect_pages_around(small);
    assert_done(mm_split(&rig.space, vaddr(GIB), GIB, 2 * MIB));
    assert_done(mm_collapse(&rig.space, vaddr(0), 4 * GIB));
    expect_pages_around(small);
}

CASE(it_is_the_target_whose_types_count)
{
    set_default(ENABLED | FIXED | WB);
    rig.backend.uniform_bytes = backend_uniform;
    assert_done(rig_map(0, PHYS, 2 * MIB, 0, 0));
    assert_done(rig_map(VIRT, 0, 2 * MIB, 0, 0));
    assert_done(mm_collapse(&rig.space, vaddr(VIRT), 2 * MIB));
    assert_page(0, PHYS, 2 * MIB, 0);
    assert_page(VIRT, 0, 4 * KIB, 0);
}

CASE(the_effective_type_follows_the_manuals_table)
{
    static const enum x86_type pats[] = {X86_UC, X86_UC_MINUS, X86_WC, X86_WT, X86_WB, X86_WP};
    static const struct {
        unsigned mtrr;
        enum x86_type effective[COUNT_OF(pats)];
    } rows[] = {
        {UC, {UC, UC, WC, UC, UC, UC}},
        {WC, {UC, WC, WC, UC, WC, UC}},
        {WT, {UC, UC, WC, WT, WT, X86_WP}},
        {WB, {UC, UC, WC, WT, WB, X86_WP}},
        {X86_WP, {UC, WC, WC, WT, X86_WP, X86_WP}},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        set_default(ENABLED | WB);
        add_range(GIB, GIB, rows[i].mtrr);
        for (size_t j = 0; j < COUNT_OF(pats); j++)
            assert_int_equal(mtrr_effective_type(mtrr_type(&mtrrs, paddr(GIB)), pats[j]),
                             rows[i].effective[j]);
    }
    assert_int_equal(mtrr_type(&mtrrs, paddr(2 * GIB)), WB);
    mtrrs.default_type = WB;
    assert_int_equal(mtrr_type(&mtrrs, paddr(2 * GIB)), UC);
}

FIXTURE(.setup = rig_set_up, .teardown = rig_tear_down, .group_setup = rig_use_x86_format);
