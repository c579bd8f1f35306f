/* The bits that the engine writes, against values worked out from the manuals. */
#include "arch/formats/formats.h"
#include "tests/host/mm/mm_rig.h"

#define TARGET UINT64_C(0x0000123400000000)

/* A smallest page at address zero, for x86-64, arm64 with EL0, and EL2 alone; 0 if refused. */
static const struct {
    page_attrs attrs;
    uint64_t entry[3];
} pages[] = {
    {0, {0x8000000000000021, 0x0060000000000783, 0x00400000000007c3}},
    {PAGE_WRITE, {0x8000000000000063, 0x0060000000000703, 0x0040000000000743}},
    {PAGE_EXEC, {0x0000000000000021, 0x0040000000000783, 0x00000000000007c3}},
    {PAGE_WRITE | PAGE_WC, {0x800000000000006b, 0x0060000000000707, 0x0040000000000747}},
    {PAGE_WRITE | PAGE_DEVICE, {0x8000000000000073, 0x006000000000070b, 0x004000000000074b}},
    {PAGE_WRITE | PAGE_STRICT, {0x800000000000007b, 0x006000000000070f, 0x004000000000074f}},
    {PAGE_WRITE | PAGE_PINNED, {0x8000000000000263, 0x00e0000000000703, 0x00c0000000000743}},
    {PAGE_WRITE | PAGE_TRACK, {0x8000000000000003, 0x0068000000000383, 0x00480000000003c3}},
    {PAGE_TRACK, {0x8000000000000001, 0x0060000000000383, 0x00400000000003c3}},
    {PAGE_USER | PAGE_WRITE, {0x8000000000000067, 0x0060000000000743, 0}},
    {PAGE_USER | PAGE_USER_EXEC, {0x0000000000000025, 0x00200000000007c3, 0}},
};

static uint64_t *slot_of(uint64_t address)
{
    struct manual_entry found;

    return manual_walk(rig.manual, rig.space.root, address, &found);
}

CASE(the_format_has_the_manuals_geometry)
{
    const struct paging_format *format = rig.space.format;

    assert_string_equal(format->name, rig.manual->name);
    assert_int_equal(format->levels, rig.manual->levels);
    assert_int_equal(format->address_bits, rig.manual->address_bits);
    assert_int_equal(paging_page_sizes(format), manual_page_sizes(rig.manual));
    assert_string_equal(paging_format_named(format->name)->name, format->name);
    assert_null(paging_format_named("8k"));
    assert_int_equal(paging_format_count, MANUAL_FORMAT_COUNT);
}

CASE(pages_have_the_manuals_bits)
{
    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        uint64_t expected = pages[i].entry[rig.manual->regime];
        uint64_t address = VIRT + i * rig.page;

        assert_int_equal(rig_map(address, TARGET, rig.page, pages[i].attrs, 0),
                         expected ? OK : ERR_UNSUPPORTED);
        if (expected) {
            assert_int_equal(*slot_of(address), expected | TARGET);
            assert_page(address, TARGET, rig.page, pages[i].attrs & ~PAGE_TRACK);
        }
    }
}

CASE(blocks_have_the_manuals_bits)
{
    static const uint64_t blocks[] = {0x80001234000000eb, 0x0060123400000705, 0x0040123400000745};

    for (unsigned level = 1; level < rig.manual->leaf_levels; level++) {
        uint64_t size = rig.manual->entry_bytes[level];

        assert_done(rig_map(size, TARGET, size, PAGE_WRITE | PAGE_WC, 0));
        assert_int_equal(*slot_of(size), blocks[rig.manual->regime]);
    }
}

CASE(every_entry_of_a_run_has_the_contiguous_bit_and_its_own_address)
{
    static const uint64_t first[] = {0x8000123400000063, 0x0070123400000703, 0x0050123400000743};

    assert_done(rig_map(VIRT, TARGET, rig.run, PAGE_WRITE, 0));
    for (uint64_t offset = 0; offset < rig.run; offset += rig.page)
        assert_int_equal(*slot_of(VIRT + offset), first[rig.manual->regime] + offset);
}

CASE(a_link_has_the_manuals_bits)
{
    /* Bits 11 to 9 are software's on x86-64. */
    assert_int_equal(rig.space.format->table_entry(paddr(TARGET)) & ~UINT64_C(0xe00),
                     rig.manual->regime == MANUAL_X86 ? 0x0000123400000027 : 0x0000123400000003);
}

CASE(the_memory_types_are_the_manuals)
{
    static const uint8_t pat[] = {
        [PAGE_RAM] = 6, [PAGE_WC] = 1, [PAGE_DEVICE] = 0, [PAGE_STRICT] = 0};
    static const uint8_t mair[] = {
        [PAGE_RAM] = 0xff, [PAGE_WC] = 0x44, [PAGE_DEVICE] = 0x04, [PAGE_STRICT] = 0x00};
    bool x86 = rig.manual->regime == MANUAL_X86;

    for (unsigned type = PAGE_RAM; type <= PAGE_STRICT; type++)
        assert_int_equal((x86 ? X86_PAT : ARM_MAIR) >> 8 * type & 0xff, (x86 ? pat : mair)[type]);
}

CASE(usage_follows_what_hardware_records_and_attributes_do_not)
{
    const struct paging_format *format = rig.space.format;

    assert_done(rig_map(VIRT, PHYS, rig.page, PAGE_WRITE | PAGE_TRACK, 0));
    uint64_t *leaf = slot_of(VIRT);

    assert_int_equal(format->usage(*leaf), 0);
    manual_touch(rig.manual, leaf, false);
    assert_int_equal(format->usage(*leaf), PAGE_WAS_ACCESSED);
    assert_ram(0, rig.page, PAGE_WRITE);
    manual_touch(rig.manual, leaf, true);
    assert_int_equal(format->usage(*leaf), PAGE_WAS_ACCESSED | PAGE_WAS_WRITTEN);
    assert_ram(0, rig.page, PAGE_WRITE);
}

FIXTURE(.setup = rig_set_up, .teardown = rig_tear_down, .next_group = rig_next_format);
