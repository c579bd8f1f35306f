/* The memory map and the Memory Attributes Table. */
#include <glob.h>
#include <stdlib.h>

#include "tests/host/drivers/audit/audit_rig.h"
#include "tools/inspect/recording.h"

#define MAP findings_of(audit_memory_map)
#define ATTRIBUTES findings_of(audit_attributes)
#define CODE (MEMMAP_RUNTIME | 0x20000)
#define DATA (MEMMAP_RUNTIME | 0x4000)

static struct {
    uint32_t version, count, descriptor_bytes, flags;
    struct {
        struct memmap_descriptor is;
        uint64_t padding;
    } entries[4];
} * table;

static void add_table(void)
{
    table = (void *)audited_new_page();
    *table =
        (__typeof__(*table)){2,
                             3,
                             48,
                             0,
                             {{.is = {MEMMAP_RUNTIME_CODE, RUNTIME_CODE, 0, 16, DATA}},
                              {.is = {MEMMAP_RUNTIME_CODE, RUNTIME_CODE + 16 * PAGE, 0, 240, CODE}},
                              {.is = {MEMMAP_RUNTIME_DATA, RUNTIME_DATA, 0, 256, DATA}}}};
    audited.handover.attributes_address = identity_paddr(table);
    audited_add_memory(MEMMAP_BOOT_DATA, (uintptr_t)table, PAGE, ANY_CACHE);
}

static int start(void **state)
{
    (void)state;
    audited_start_x86(4);
    add_table();
    return 0;
}

static void start_arm(void)
{
    audited_start_arm(48, false);
    add_table();
}

CASE(sound_tables_give_no_finding)
{
    for (int arm = 0; arm < 2; arm++, start_arm()) {
        platform_add_table(&audited.platform, "APIC", ACPI_RECLAIM);
        platform_add_table(&audited.platform, "SSDT", ACPI_NVS);
        platform_add_table(&audited.platform, "FACS", ACPI_NVS + 64);
        platform_add_table(&audited.platform, PLATFORM_DEVICE_TREE, ACPI_RECLAIM + PAGE);
        audited_add_memory(MEMMAP_RESERVED, -PAGE, PAGE, 0);
        assert_clean(MAP);
        assert_clean(ATTRIBUTES);
    }
}

CASE(a_malformed_entry_fails_and_an_empty_one_warns)
{
    audited_add_memory(MEMMAP_RESERVED, 0, 0, 0);
    assert_only(MAP, "tolerated map-empty-entry");
    audited.map[audited.map_count - 1] = (struct memmap_descriptor){0, 0x1800, 0, 1, 0};
    assert_string_equal(MAP, "must map-entry: an entry of the memory map is malformed: Reserved at "
                             "0x1800 is not aligned to 4 KiB [UEFI 2.10, 7.2.3]\n");
    audited.map[audited.map_count - 1] = (struct memmap_descriptor){0, -PAGE, 0, 2, 0};
    assert_only(MAP, "Reserved at 0xfffffffffffff000 wraps around");
}

CASE(only_an_overlap_with_ram_fails)
{
    audited_add_memory(MEMMAP_RESERVED, MMIO + MIB, 2 * MIB, 0);
    assert_only(MAP, "advice map-reserved-overlap");
    audited.map_count--;
    audited_add_memory(MEMMAP_RESERVED, RAM + MIB, PAGE, 0);
    audited_add_memory(MEMMAP_MMIO, RAM + 8 * MIB, PAGE, 0);
    assert_only(MAP, "must map-overlap: the memory map describes RAM twice: 0x40100000-0x40100fff "
                     "(Available and Reserved), 0x40800000-0x40800fff (Available and MMIO)");
}

CASE(many_breaches_of_a_rule_make_one_line)
{
    for (uint64_t i = 0; i < 500; i++)
        audited_add_memory(MEMMAP_ACPI_NVS, 8 * GIB + 2 * i * PAGE, PAGE, ANY_CACHE);
    assert_only(MAP, "advice map-length: the memory map has over 500 entries: 507");
    audited.map_count = 100;
    for (size_t i = 90; i < 100; i++)
        audited.map[i].attributes |= MEMMAP_RUNTIME;
    assert_only(MAP, "(ACPI_NVS) and 7 more, 40 KiB in all [UEFI");
    assert_only(MAP, "must acpi-runtime");
}

CASE(only_arm64_needs_one_type_in_a_64_kib_page)
{
    static const struct {
        uint32_t type;
        uint64_t neighbour;
        const char *finding;
    } rows[] = {
        {MEMMAP_RUNTIME_DATA, 1, "must mixed-runtime-page"},
        {MEMMAP_ACPI_NVS, 3, "0x200000000-0x20000ffff"},
        {MEMMAP_RESERVED, 1, "tolerated mixed-reserved-page"},
        {MEMMAP_RUNTIME_DATA, MEMMAP_WRITE_BACK, NULL},
        {MEMMAP_RUNTIME_DATA, 0, NULL},
        {MEMMAP_BOOT_DATA, 1, NULL},
    };

    for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
        if (i % 2)
            start_arm();
        else
            start(NULL);
        audited_add_memory(rows[i / 2].type, 8 * GIB - MIB, MIB + PAGE, ANY_CACHE);
        audited_add_memory(MEMMAP_BOOT_DATA, 8 * GIB + 15 * PAGE, MIB, rows[i / 2].neighbour);
        if (i % 2 && rows[i / 2].finding)
            assert_only(MAP, rows[i / 2].finding);
        else
            assert_clean(MAP);
    }
}

CASE(a_misplaced_table_warns)
{
    static const struct {
        const char *name;
        uint64_t address;
        const char *finding;
    } rows[] = {
        {"DSDT", RAM, "DSDT at 0x40000000 (Available)"},
        {"FACS", ACPI_RECLAIM, "tolerated acpi-placement"},
        {"A\nIC", 0xf0000, "A?IC at 0xf0000 (not in the map)"},
        {PLATFORM_DEVICE_TREE, ACPI_NVS, "tolerated dtb-placement"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        audited.platform.table_count = 0;
        platform_add_table(&audited.platform, rows[i].name, rows[i].address);
        assert_only(MAP, rows[i].finding);
    }
}

CASE(no_recorded_machine_fails)
{
    const char *folder = getenv("PLUMB_RECORDINGS");
    struct message pattern = {0};
    glob_t found;

    message_add(&pattern, "%s/memmap/*", folder ? folder : "../shared/data");
    if (glob(pattern.text, 0, NULL, &found) != 0)
        skip();
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct platform recorded = {0};

        if (strstr(found.gl_pathv[i], "/arm64-"))
            start_arm();
        else
            start(NULL);
        assert_int_equal(recording_read_memmap(&recorded, found.gl_pathv[i]), OK);
        assert_in_range(recorded.memory.count, 1, COUNT_OF(audited.map));
        audited.map_count = 0;
        for (size_t j = 0; j < recorded.memory.count; j++) {
            const struct memmap_entry *each = &recorded.memory.entries[j];

            audited_add_memory(each->type, each->range.base.value, each->range.bytes,
                               each->attributes);
        }
        platform_free(&recorded);
        if (strstr(found.gl_pathv[i], "qualcomm-laptop"))
            assert_only(MAP, "tolerated mixed-reserved-page");
        else if (strstr(MAP, "must "))
            fail_msg("%s: %s", found.gl_pathv[i], MAP);
    }
    globfree(&found);
}

#define assert_planted(change, finding)       \
    do {                                      \
        start(NULL);                          \
        change;                               \
        assert_contains(ATTRIBUTES, finding); \
    } while (0)

CASE(a_wild_header_is_not_followed)
{
    assert_planted(table->version = 0, "must attributes-table");
    assert_planted(table->version = 3, "unchecked the Memory Attributes Table");
    assert_planted(table->descriptor_bytes = 8, "its descriptors have 8 bytes");
    assert_planted(table->count = 100, "its 100 entries overrun its memory");
    assert_planted(table->count = table->descriptor_bytes = UINT32_MAX, "overrun its memory");
    assert_planted(audited.handover.attributes_address = paddr(-8), "not in allocated memory");
    assert_planted(audited.handover.attributes_address = paddr(RAM), "not in allocated memory");
    assert_planted(audited.handover.attributes_address = paddr(MMIO), "not known to be safe");
}

CASE(each_must_of_an_entry_fails)
{
    assert_planted(table->entries[2].is.attributes |= 8, "must attributes-entry");
    assert_planted(table->entries[2].is.virtual_start = PAGE, "virtual address 0x1000");
    assert_planted(table->entries[2].is.start += 8, "not aligned to 4 KiB");
    assert_planted(table->entries[2].is.pages = 0, "0x0 pages at 0x7fd00000");
    assert_planted(table->entries[2].is.pages = BIT(52), "0x10000000000000 pages");
    assert_planted(table->entries[0].is.pages++, "must attributes-order");
    assert_planted(table->entries[0] = table->entries[2], "must attributes-order");
    assert_planted(table->entries[2].is.pages++, "must attributes-outside");
    assert_planted(table->entries[2].is.start = 16 * GIB, "must attributes-outside");
    assert_planted(table->entries[1].is.pages--, "0x7fc00000-0x7fcfffff (1020 KiB of it)");
}

CASE(what_uefi_allows_only_warns)
{
    table->entries[3].is = (struct memmap_descriptor){MEMMAP_MMIO, 8, 8, 0, UINT64_MAX};
    table->count = 4;
    assert_clean(ATTRIBUTES);
    table->count = 2;
    assert_only(ATTRIBUTES, "advice runtime-unprotected");
    table->count = 3;
    table->entries[1].is.attributes = MEMMAP_RUNTIME;
    assert_only(ATTRIBUTES, "executable: 0x7fc10000-0x7fcfffff (RT_Code)");
    table->entries[1].is.attributes = CODE;
    table->entries[0].is.type = MEMMAP_RUNTIME_DATA;
    assert_only(ATTRIBUTES, "advice attributes-type");

    start_arm();
    table->entries[0].is.pages++;
    table->entries[1].is.start += PAGE;
    table->entries[1].is.pages--;
    assert_only(ATTRIBUTES, "advice runtime-alignment");
}

FIXTURE(.setup = start);
