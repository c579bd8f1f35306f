/* The walk through firmware's page tables, and the rules for mappings and their types. */
#include "tests/host/drivers/audit/audit_rig.h"

#define TABLES findings_of(audit_page_tables)
#define TYPES findings_of(audit_memory_types)

#define X86_NX BIT(63)
#define ARM_PXN BIT(53)
#define ARM_UXN BIT(54)

static void check_sound_board(unsigned levels)
{
    assert_clean(TABLES);
    assert_clean(TYPES);
    assert_int_equal(audited.handover.levels, levels);
    assert_int_equal(audited.handover.mapping_count, 5);

    /* The last page before a boundary of every level's index. */
    *audited_entry(2 * GIB - PAGE, 0) += PAGE;
    assert_only(TABLES, "must identity: memory in the map is mapped to another address: "
                        "0x7ffff000-0x7fffffff (ACPI_NVS, to 0x80000000) [UEFI");
}

CASE(every_depth_and_size_is_walked)
{
    for (unsigned levels = 4; levels <= 5; levels++) {
        audited_start_x86(levels);
        check_sound_board(levels);
    }
    for (unsigned bits = 33; bits <= 52; bits++) {
        for (int el2 = 0; el2 < 2; el2++) {
            audited_start_arm(bits, el2);
            check_sound_board(bits <= 39 ? 3 : bits <= 48 ? 4 : 5);
        }
    }
}

CASE(a_short_root_is_not_read_past_its_end)
{
    audited_start_arm(32, false);
    *audited_entry(4 * GIB, 2) = *audited_entry(DEVICES, 2) + GIB;
    assert_clean(TABLES);
    assert_int_equal(audited.handover.mappings[3].bytes, GIB);
}

CASE(another_granule_is_not_walked)
{
    audited_start_arm(48, false);
    audited.arm.tcr |= BIT(14);
    audited_capture();
    assert_int_equal(audited.handover.levels + audited.guard_calls, 0);
}

CASE(a_table_of_like_pages_costs_one_lookup)
{
    audited_start_x86(4);
    audited_capture();

    size_t before = audited.guard_calls;
    audited_entry(RAM, 0);
    audited.guard_calls = 0;
    assert_clean(TABLES);
    assert_in_range(audited.guard_calls, before, before + 8);
    assert_int_equal(audited.handover.mapping_count, 5);
}

CASE(x86_rights_are_those_of_all_levels_and_controls)
{
    audited_start_x86(4);
    *audited_entry(RAM + PAGE, 0) &= ~X86_NX;
    assert_only(TABLES, "advice writable-code: memory is both writable and executable: "
                        "0x40001000-0x40001fff [");
    for (unsigned level = 0; level < 4; level++) {
        *audited_entry(RAM + PAGE, level) ^= X86_NX;
        assert_clean(TABLES);
        *audited_entry(RAM + PAGE, level) ^= X86_NX | 2;
        assert_clean(TABLES);
        audited.x86.entry.cr0 ^= BIT(16);
        assert_only(TABLES, "writable-code");
        audited.x86.entry.cr0 ^= BIT(16);
        *audited_entry(RAM + PAGE, level) ^= 2;
    }
}

CASE(arm_rights_are_those_of_all_levels_and_controls)
{
    for (int el2 = 0; el2 < 2; el2++) {
        audited_start_arm(48, el2);

        uint64_t *leaf = audited_entry(RAM, 0), *above = audited_entry(RAM, 2);
        *leaf &= el2 ? ~ARM_PXN : ~ARM_UXN;
        assert_clean(TABLES);
        *leaf ^= ARM_PXN | ARM_UXN;
        assert_only(TABLES, "writable-code");

        const struct {
            uint64_t *word, bit;
        } cures[] = {
            {leaf, BIT(7)},
            {above, BIT(62)},
            {above, el2 ? BIT(60) : BIT(59)},
            {&audited.arm.sctlr, BIT(19)},
            {leaf, el2 ? BIT(10) : BIT(6)}, /* not accessed; writable by EL0 */
        };
        for (size_t i = 0; i < COUNT_OF(cures); i++) {
            *cures[i].word ^= cures[i].bit;
            assert_clean(TABLES);
            *cures[i].word ^= cures[i].bit;
        }
        *above |= BIT(62);
        audited.arm.tcr |= el2 ? BIT(24) : BIT(41);
        assert_only(TABLES, "writable-code");
    }
}

CASE(page_zero_and_executable_devices_warn)
{
    audited_start_x86(4);
    *audited_entry(DEVICES, 2) ^= X86_NX | 2;
    *audited_entry(0, 0) = X86_NX | 1;
    assert_only(TABLES, "advice page-zero");
    audited_start_arm(48, false);
    *audited_entry(DEVICES, 2) ^= ARM_PXN | BIT(7);
    assert_only(TABLES, "advice executable-device");
}

CASE(only_arm64_must_map_all_ram_and_only_x86_the_rest)
{
    audited_start_x86(4);
    *audited_entry(RUNTIME_CODE, 1) &= ~UINT64_C(1);
    assert_clean(TABLES);
    *audited_entry(MMIO, 1) += 2 * MIB;
    assert_only(TABLES, "must identity");

    audited_start_arm(48, false);
    *audited_entry(MMIO, 1) += 2 * MIB;
    *audited_entry(RAM, 0) = 0;
    *audited_entry(RAM + PAGE, 0) = 0;
    *audited_entry(ACPI_RECLAIM, 1) &= ~BIT(10);
    assert_clean(TABLES);
    *audited_entry(RAM + 2 * PAGE, 0) &= ~BIT(1);
    assert_only(TABLES, "tolerated spare-ram-unmapped: RAM is not mapped: 0x40000000-0x40002fff");
    *audited_entry(RUNTIME_CODE, 1) &= ~UINT64_C(1);
    assert_contains(TABLES,
                    "must ram-unmapped: RAM that is in use is not mapped: 0x7fc00000-0x7fdfffff");
}

CASE(a_wild_table_is_named_and_not_read)
{
    audited_start_x86(4);
    *audited_entry(RAM, 2) = MMIO | 3;
    assert_contains(TABLES, "advice table-outside-ram: a page table lies where the memory map has "
                            "no RAM: at 0xe0000000");
    assert_contains(TABLES, "safe to read: 0x40000000-0x7fffffff\n");
    assert_only(TYPES, "unchecked some memory types");

    audited.map[1].type = MEMMAP_RESERVED;
    assert_only(TABLES, "unchecked firmware's page tables");
    audited.x86.cr3 = RAM;
    assert_contains(TABLES, "tolerated table-in-free-ram");
    assert_contains(TABLES, "safe to read: 0x0-0x7fffffffffff\n");

    /* With no summary, the test skips instead of passing. */
    struct message summary = {0};
    audit_page_tables(&audited.handover, &audited.platform, &(struct audit){0}, &summary);
    assert_string_equal(summary.text, "");
}

CASE(tables_that_point_to_themselves_end_the_walk)
{
    for (int empty = 0; empty < 2; empty++) {
        audited_start_x86(5);

        uint64_t *table = audited_entry(0, 4);
        for (unsigned level = 4; level > 0; level--) {
            uint64_t *below = empty ? audited_new_page() : table;

            for (size_t i = 0; i < 512; i++)
                table[i] = (uintptr_t)below | 3;
            table = below;
        }
        /* These never repeat, so that each lookup is short. */
        for (size_t i = 0; empty && i < 512; i++)
            table[i] = i << 1;
        assert_contains(TABLES, "unchecked firmware's higher page tables");
    }
}

CASE(a_cacheable_bar_fails_on_x86)
{
    static const enum x86_type types[] = {X86_WB, X86_WT, X86_WP};

    for (size_t i = 0; i < COUNT_OF(types); i++) {
        audited_start_x86(4);
        audited_add_mtrr(DEVICES + 4 * MIB, PAGE, types[i]);
        assert_contains(TYPES, "must cacheable-bar");
        assert_contains(TYPES, "0xc0400000-0xc0400fff (0000:00:03.0 BAR 2, write-");
    }
}

CASE(the_pat_and_the_mtrrs_decide_together)
{
    audited_start_x86(4);
    audited_add_mtrr(DEVICES, 16 * MIB, X86_WB);
    *audited_entry(DEVICES, 2) |= 0x18;
    assert_clean(TYPES);

    /* Entry 7, whose third bit moves with the size of the page. */
    audited.x86.types.pat |= (uint64_t)X86_WT << 56;
    *audited_entry(DEVICES, 0) |= BIT(7);
    assert_contains(TYPES, "0xc0000000-0xc0000fff (0000:00:03.0 BAR 2, write-through)");
    *audited_entry(DEVICES, 0) &= ~BIT(7);
    *audited_entry(DEVICES + 2 * MIB, 1) |= BIT(12);
    assert_contains(TYPES, "0xc0200000-0xc03fffff (0000:00:03.0 BAR 2, write-through)");
}

CASE(a_cacheable_bar_fails_on_arm64_at_any_alias)
{
    static const uint64_t attributes[] = {0xff, 0xbb, 0x4f, 0xf4, 0xee, 0x11, 0xf0};

    audited_start_arm(40, true);
    *audited_entry(8 * GIB, 1) = (DEVICES + 2 * MIB) | audited.device_bits | 7 << 2;
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        audited.arm.mair = 0xffbb4400 | attributes[i] << 56;
        assert_contains(TYPES, "must cacheable-bar");
    }
    audited.arm.mair = 0xffbb4400 | UINT64_C(0x0c) << 56;
    assert_clean(TYPES);
    audited.arm.mair = 0xffbb4400 | UINT64_C(0x44) << 56;
    assert_clean(TYPES);
    audited.function.bars[2].prefetchable = false;
    assert_only(TYPES, "advice combining-bar");
}

/* As Cloud Hypervisor leaves its guests: write-back by default, with no hole. */
CASE(a_guests_mtrrs_cannot_make_a_device_cacheable)
{
    audited_start_x86(4);
    audited.x86.types.mtrrs.default_type |= X86_WB;
    assert_contains(TYPES, "must cacheable-bar");
    assert_contains(TYPES, "must cacheable-ecam");
    audited.x86.common.types_are_virtual = true;
    assert_contains(TYPES, "advice cacheable-in-guest");
    assert_null(strstr(TYPES, "must"));
}

static void start_with_unsized_bar(uint8_t command)
{
    static uint8_t config[64];

    audited_start_x86(4);
    config[PCI_COMMAND] = command;
    audited.function.config = config;
    audited.function.config_bytes = sizeof(config);
    audited.function.bars[2].cpu.bytes = 0;
    audited.function.bars[2].most_bytes = GIB;
}

/* Some functions of Haswell's and Broadwell's Xeons keep other registers in place of BARs. */
CASE(an_address_that_nothing_confirms_or_decodes_is_no_bar)
{
    start_with_unsized_bar(0);
    audited.function.bars[2].cpu.base = paddr(RAM);
    assert_clean(TYPES);
}

CASE(a_bar_of_unknown_size_is_judged_by_its_start)
{
    start_with_unsized_bar(PCI_COMMAND_MEMORY);
    audited_add_mtrr(DEVICES + MIB, MIB, X86_WP);
    assert_clean(TYPES);
    audited_add_mtrr(DEVICES, PAGE, X86_WP);
    assert_only(TYPES, "must cacheable-bar");
}

CASE(configuration_space_counts_only_where_a_function_is)
{
    audited_start_x86(4);
    audited_add_mtrr(ECAM + 128 * MIB, 16 * MIB, X86_WP);
    assert_clean(TYPES);
    audited_add_mtrr(ECAM, MIB, X86_WC);
    assert_only(TYPES, "must cacheable-ecam");
}

CASE(cacheable_mmio_and_holes_and_uncached_ram_warn)
{
    audited_start_arm(48, false);
    *audited_entry(MMIO, 1) |= ARM_WRITE_THROUGH << 2;
    assert_only(TYPES, "advice cacheable-mmio");
    audited.map[1].attributes |= MEMMAP_WRITE_THROUGH;
    assert_clean(TYPES);
    *audited_entry(2 * GIB, 2) = 2 * GIB | audited.ram_bits;
    assert_only(TYPES, "speculatively: 0x80000000-0xbfffffff (write-back)");

    audited_start_arm(48, false);
    *audited_entry(RUNTIME_DATA, 0) ^= (ARM_WRITE_BACK ^ ARM_NON_CACHEABLE) << 2;
    assert_clean(TYPES);
    *audited_entry(RAM, 0) ^= (ARM_WRITE_BACK ^ ARM_NON_CACHEABLE) << 2;
    assert_only(TYPES, "ram-type: RAM is not write-back: 0x40000000-0x40000fff (write-combining)");
}

CASE(amd_ram_above_4_gib_needs_no_mtrr)
{
    audited_start_x86(4);
    audited_add_memory(MEMMAP_CONVENTIONAL, 4 * GIB, 768 * MIB, ANY_CACHE);
    *audited_entry(4 * GIB, 2) = 4 * GIB | audited.ram_bits;
    audited.x86.types.mtrrs.amd_top = 4 * GIB + 768 * MIB;
    audited.x86.types.mtrrs.amd_configuration = BIT(21);
    assert_only(TYPES, "ram-type: RAM is not write-back: 0x100000000-0x12fffffff (uncached)");
    audited.x86.types.mtrrs.amd_configuration |= BIT(22);
    assert_clean(TYPES);
}

CASE(a_guest_without_mtrrs_gets_no_verdict_on_types)
{
    audited_start_x86(4);
    audited.x86.types = (struct x86_types){.pat = audited.x86.types.pat};
    assert_only(TYPES, "unchecked memory types");
}
