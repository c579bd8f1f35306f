/* Entries are written from the manuals here, and not with Plumb's own encoders. */
#include "tests/host/drivers/audit/audit_rig.h"

#include <stdio.h>
#include <stdlib.h>

#define ADDRESS BITS(47, 12)

struct audit_rig audited;

static _Alignas(4096) uint64_t pages[32][512];
static size_t page_count;
static unsigned root_level;

static bool is_own_page(const struct mm_guard *guard, paddr_t address)
{
    (void)guard;
    audited.guard_calls++;
    return address.value - (uintptr_t)pages < page_count * PAGE;
}

uint64_t *audited_new_page(void)
{
    assert_true(page_count < COUNT_OF(pages));
    return memset(pages[page_count++], 0, PAGE);
}

static void split(uint64_t *entry, unsigned level)
{
    uint64_t *table = audited_new_page(), first = *entry;

    if (level == 1)
        first = audited.handover.cpu == &audited.x86.common ? first & ~BIT(7) : first | BIT(1);
    for (uint64_t i = 0; *entry && i < 512; i++)
        table[i] = first + (i << (3 + 9 * level));
    *entry = (uintptr_t)table | 3;
}

uint64_t *audited_entry(uint64_t address, unsigned level)
{
    uint64_t *table = pages[0];

    for (unsigned at = root_level;; at--) {
        uint64_t *entry = &table[address >> (12 + 9 * at) & 511];

        if (at == level)
            return entry;
        if ((*entry & ADDRESS) - (uintptr_t)pages >= sizeof(pages))
            split(entry, at);
        table = (uint64_t *)(uintptr_t)(*entry & ADDRESS);
    }
}

void audited_add_memory(uint32_t type, uint64_t start, uint64_t bytes, uint64_t attributes)
{
    audited.map[audited.map_count++] =
        (struct memmap_descriptor){type, start, 0, bytes / PAGE, attributes};
}

void audited_add_mtrr(uint64_t start, uint64_t bytes, enum x86_type type)
{
    struct mtrr_state *mtrrs = &audited.x86.types.mtrrs;

    mtrrs->pairs[mtrrs->pair_count].base = start | type;
    mtrrs->pairs[mtrrs->pair_count++].mask = (BIT(audited.x86.physical_bits) - bytes) | 0x800;
}

static void forget_capture(void)
{
    free(audited.handover.mappings);
    free((void *)audited.handover.attributes.data);
    memmap_free(&audited.handover.map);
    audited.handover = (struct handover){.cpu = audited.handover.cpu,
                                         .attributes_address = audited.handover.attributes_address};
}

static void start(const struct cpu_handover *cpu, unsigned levels, uint64_t ram_bits,
                  uint64_t device_bits)
{
    static struct ecam_window window = {.base = {ECAM}, .last_bus = 255};

    forget_capture();
    audited = (struct audit_rig){
        .handover.cpu = cpu,
        .platform = {.functions = &audited.function,
                     .function_count = 1,
                     .ecam = &window,
                     .ecam_count = 1},
        .function = {.address.device = 3,
                     .bars[2] = {PCI_BAR_MEM32, true, .cpu = {paddr(DEVICES), 16 * MIB}}},
        .ram_bits = ram_bits,
        .device_bits = device_bits,
        .guard = {is_own_page},
    };
    page_count = 0;
    root_level = levels - 1;
    audited_new_page();
    *audited_entry(RAM, 2) = RAM | ram_bits;
    *audited_entry(DEVICES, 2) = DEVICES | device_bits;

    /* Out of order, as real maps are. */
    audited_add_memory(MEMMAP_CONVENTIONAL, RAM, RUNTIME_CODE - RAM, ANY_CACHE);
    audited_add_memory(MEMMAP_MMIO, MMIO, 2 * MIB, MEMMAP_RUNTIME | 1);
    audited_add_memory(MEMMAP_RUNTIME_CODE, RUNTIME_CODE, MIB, MEMMAP_RUNTIME | ANY_CACHE);
    audited_add_memory(MEMMAP_RUNTIME_DATA, RUNTIME_DATA, MIB, MEMMAP_RUNTIME | ANY_CACHE);
    audited_add_memory(MEMMAP_ACPI_RECLAIM, ACPI_RECLAIM, MIB, ANY_CACHE);
    audited_add_memory(MEMMAP_ACPI_NVS, ACPI_NVS, MIB, ANY_CACHE);
}

void audited_start_x86(unsigned levels)
{
    /* Present, writable, large and no-execute, with PAT entry 0. The MTRRs give the types. */
    start(&audited.x86.common, levels, BIT(63) | 0x83, BIT(63) | 0x83);
    audited.x86 = (struct x86_handover){
        .common.rules = &x86_handover_rules,
        .entry = {0x202, 0x80010033, 0x7ff8, 0x1f80, 0x37f},
        .types = {true, {.default_type = 0x800}, 0x0007040600070406},
        .cr3 = (uintptr_t)pages[0],
        .cr4 = levels == 5 ? 0x1668 : 0x668,
        .efer = 0xd00,
        .physical_bits = 40,
    };
    audited_add_mtrr(RAM, RAM, X86_WB);
}

void audited_start_arm(unsigned address_bits, bool el2_alone)
{
    uint64_t block = BIT(54) | BIT(53) | 0x401; /* never executed, accessed, valid */
    uint64_t wide = address_bits <= 48 ? 0 : el2_alone ? BIT(32) : BIT(59);

    start(&audited.arm.common, (address_bits - 4) / 9, block | ARM_WRITE_BACK << 2, block);
    audited.arm = (struct arm_handover){
        .common.rules = &arm_handover_rules,
        .entry = {.daif = 0x340, .sp = 0x8000},
        .at_el2 = el2_alone,
        .has_el0 = !el2_alone,
        .sctlr = 0x30d0180d,
        .tcr = (64 - address_bits) | wide | UINT64_C(2) << (el2_alone ? 16 : 32),
        .ttbr0 = (uintptr_t)pages[0] | BIT(48) | 1, /* with an ASID, and CnP */
        .mair = 0xffbb4400,
        .fp_control = el2_alone ? 0x33ff : 0x300000,
        .cntfrq = 25000000,
        .cnthctl = 3,
        .mmfr0 = 2,
    };
}

void audited_capture(void)
{
    struct handover *handover = &audited.handover;

    forget_capture();
    expect_fresh_log();
    handover->descriptor_bytes = sizeof(*audited.map);
    handover->descriptors =
        (struct span){(const uint8_t *)audited.map, audited.map_count * sizeof(*audited.map)};
    assert_int_equal(memmap_parse(&handover->map, audited.map, handover->descriptors.bytes,
                                  sizeof(*audited.map)),
                     OK);
    assert_int_equal(handover_read_attributes(handover, &audited.guard), OK);
    assert_int_equal(handover_read_tables(handover, &audited.guard), OK);
}

const char *findings_in(const struct audit *audit)
{
    static const char *const grades[] = {"must", "tolerated", "advice", "unchecked"};
    static char text[AUDIT_MAX_FINDINGS * 2 * MESSAGE_BYTES];
    char *end = text;

    *end = '\0';
    for (size_t i = 0; i < audit->finding_count; i++) {
        const struct audit_rule *rule = audit->findings[i].rule;

        end += sprintf(end, "%s %s: %s\n", grades[rule->grade], rule->kind,
                       audit_describe(&audit->findings[i]).text);
    }
    return text;
}

const char *findings_of(audit_function *function)
{
    struct audit audit = {0};

    audited_capture();
    function(&audited.handover, &audited.platform, &audit, &(struct message){0});
    return findings_in(&audit);
}

const char *findings_at_entry(void)
{
    struct audit audit = {0};

    audited.handover.cpu->rules->audit_entry(audited.handover.cpu, &audit);
    return findings_in(&audit);
}
