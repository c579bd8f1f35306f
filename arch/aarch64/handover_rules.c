#include "arch/aarch64/handover_rules.h"

#include <inttypes.h>

#include "arch/formats/aarch64.h"

#define DAIF_IRQ_MASKED BIT(7)
#define FP_ENABLED BITS(21, 20)

#define SCTLR_M BIT(0)
#define SCTLR_A BIT(1)
#define SCTLR_C BIT(2)
#define SCTLR_SA BIT(3)
#define SCTLR_I BIT(12)
#define SCTLR_WXN BIT(19)
#define SCTLR_EE BIT(25)

#define TCR_SIZE BITS(5, 0)
#define TCR_GRANULE BITS(15, 14)

#define TABLE_PXN BIT(59)
#define TABLE_UXN BIT(60) /* plain XN where the regime has no EL0 */
#define TABLE_NO_EL0 BIT(61)
#define TABLE_READ_ONLY BIT(62)

#define UEFI_AARCH64 "UEFI 2.10, 2.3.6"

static const struct audit_rule entry_state = {
    "entry-state", AUDIT_MUST, "the image was entered in the wrong state", UEFI_AARCH64};
static const struct audit_rule entry_controls = {
    "entry-controls", AUDIT_TOLERATED, "the image was entered with a control amiss", UEFI_AARCH64};
static const struct audit_rule pending_error = {
    "serror", AUDIT_MUST,
    "firmware left an SError pending, which an operating system takes when it unmasks them",
    "ISR_EL1.A"};
static const struct audit_rule frequencies_differ = {"cntfrq-differs", AUDIT_MUST,
                                                     "a CPU's CNTFRQ is not the boot CPU's",
                                                     "Linux, \"Booting AArch64 Linux\""};

/* Where TCR and CNTHCTL_EL2 keep their fields, in a regime with EL0 and in EL2 alone. */
struct layout {
    unsigned output_size_shift;
    uint64_t top_byte_ignored;
    uint64_t sets_accessed;
    uint64_t sets_dirty;
    uint64_t no_table_rights;
    uint64_t wide_addresses; /* DS */
    uint64_t el1_timer;
};

static const struct layout with_el0 = {32,      BIT(37), BIT(39),     BIT(40),
                                       BIT(41), BIT(59), BITS(11, 10)};
static const struct layout el2_alone = {16,      BIT(20), BIT(21),   BIT(22),
                                        BIT(24), BIT(32), BITS(1, 0)};

static const struct arm_handover *own_record(const struct cpu_handover *cpu)
{
    return (const struct arm_handover *)cpu;
}

static const struct layout *layout_of(const struct arm_handover *own)
{
    return own->has_el0 ? &with_el0 : &el2_alone;
}

static void audit_system_control(uint64_t sctlr, struct audit *audit)
{
    static const struct {
        const char *name;
        uint64_t bit;
        bool set;
        const struct audit_rule *rule;
    } bits[] = {
        {"M", SCTLR_M, true, &entry_state},    {"C", SCTLR_C, true, &entry_state},
        {"I", SCTLR_I, true, &entry_state},    {"A", SCTLR_A, false, &entry_state},
        {"EE", SCTLR_EE, false, &entry_state}, {"SA", SCTLR_SA, true, &entry_controls},
    };

    for (size_t i = 0; i < COUNT_OF(bits); i++)
        audit_check(audit, bits[i].rule, !!(sctlr & bits[i].bit) == bits[i].set, AUDIT_NO_RANGE,
                    "SCTLR.%s is %s", bits[i].name, bits[i].set ? "clear" : "set");
}

static void audit_entry(const struct cpu_handover *cpu, struct audit *audit)
{
    const struct arm_handover *own = own_record(cpu);
    const struct layout *layout = layout_of(own);
    unsigned output_size = own->tcr >> layout->output_size_shift & 7;

    audit_check(audit, &pending_error, !(own->entry.isr & ISR_SERROR), AUDIT_NO_RANGE, "%s", "");
    audit_system_control(own->sctlr, audit);
    audit_check(audit, &entry_state, !(own->tcr & TCR_GRANULE), AUDIT_NO_RANGE,
                "the granule is not 4 KiB");
    audit_check(audit, &entry_state, !(own->tcr & layout->top_byte_ignored), AUDIT_NO_RANGE,
                "TCR.TBI is set");
    audit_check(audit, &entry_state, own->fpcr == 0, AUDIT_NO_RANGE,
                "FPCR is 0x%" PRIx64 " instead of 0", own->fpcr);
    audit_check(audit, &entry_state, own->at_el2 || (own->fp_control & FP_ENABLED) == FP_ENABLED,
                AUDIT_NO_RANGE, "CPACR_EL1.FPEN is not 3");
    audit_check(audit, &entry_state, own->cntfrq != 0, AUDIT_NO_RANGE, "CNTFRQ is 0");
    audit_check(audit, &entry_state, is_aligned(own->entry.sp, 16), AUDIT_NO_RANGE,
                "the stack at 0x%" PRIx64 " is not aligned to 16 bytes", own->entry.sp);
    audit_check(audit, &entry_controls, !(own->entry.daif & DAIF_IRQ_MASKED), AUDIT_NO_RANGE,
                "interrupts are masked");
    audit_check(audit, &entry_controls, output_size <= bit_field(own->mmfr0, 3, 0), AUDIT_NO_RANGE,
                "TCR's physical address size is above the CPU's");
    audit_check(audit, &entry_controls,
                !own->at_el2 || (own->cnthctl & layout->el1_timer) == layout->el1_timer,
                AUDIT_NO_RANGE, "CNTHCTL_EL2 keeps the physical timer from EL1");
}

/* No rule fixes what an index of MAIR holds. The pages that use it are judged instead. */
static void audit_types(const struct cpu_handover *cpu, struct audit *audit,
                        struct message *summary)
{
    (void)audit;
    message_add(summary, "MAIR 0x%016" PRIx64, own_record(cpu)->mair);
}

static bool is_table(uint64_t entry)
{
    return (entry & (ARM_VALID | ARM_TABLE_OR_PAGE)) == (ARM_VALID | ARM_TABLE_OR_PAGE);
}

static enum error find_tables(const struct cpu_handover *cpu, struct paging_format *format,
                              paddr_t *root)
{
    const struct arm_handover *own = own_record(cpu);
    bool wide = own->tcr & layout_of(own)->wide_addresses;

    if (!(own->sctlr & SCTLR_M) || own->tcr & TCR_GRANULE)
        return ERR_UNSUPPORTED;
    *format = arm_4k;
    /* A CPU that runs with a size out of range takes the nearest that it has. */
    format->address_bits = max_u64(min_u64(64 - (own->tcr & TCR_SIZE), wide ? 52 : 48), 16);
    format->levels =
        (format->address_bits - format->page_shift - 1) / paging_index_bits(format) + 1;
    format->address_mask = BITS(wide ? 49 : 47, format->page_shift);
    format->is_table = is_table;
    /* A short root is aligned only to its own size. */
    *root = paddr(wide ? (own->ttbr0 & BITS(47, 6)) | bit_field(own->ttbr0, 5, 2) << 48
                       : own->ttbr0 & BITS(47, 3));
    return OK;
}

/* Arm ARM, MAIR_EL1. Where the inner and the outer policy differ, the more cacheable counts. */
static enum cache_type cache_type_of(unsigned attribute)
{
    enum cache_type type = CACHE_COMBINING;

    if (attribute >> 4 == 0)
        return CACHE_UNCACHED;
    for (; attribute; attribute >>= 4) {
        unsigned policy = attribute & 0xf;

        if (policy != 0 && policy != 4)
            type = max_u64(type, policy & 4 ? CACHE_WRITE_BACK : CACHE_WRITE_THROUGH);
    }
    return type;
}

/* `limits` is what the tables above the leaf forbid. */
static void decode_rights(const struct arm_handover *own, uint64_t leaf, uint64_t limits,
                          struct handover_mapping *mapping)
{
    const struct layout *layout = layout_of(own);
    bool is_clean = leaf & ARM_DIRTY_MANAGED && own->tcr & layout->sets_dirty &&
                    own->tcr & layout->sets_accessed;
    bool writable = (!(leaf & ARM_READ_ONLY) || is_clean) && !(limits & TABLE_READ_ONLY);
    bool el0_writes = writable && leaf & ARM_EL0 && !(limits & TABLE_NO_EL0);
    bool never_executes = own->has_el0 ? leaf & ARM_PXN || limits & TABLE_PXN || el0_writes
                                       : leaf & ARM_UXN || limits & TABLE_UXN;

    mapping->writable = writable;
    mapping->executable = !never_executes && !(writable && own->sctlr & SCTLR_WXN);
}

static void decode(const struct cpu_handover *cpu, const uint64_t *entries, unsigned count,
                   unsigned level, struct handover_mapping *mapping)
{
    const struct arm_handover *own = own_record(cpu);
    const struct layout *layout = layout_of(own);
    bool wide = own->tcr & layout->wide_addresses;
    uint64_t leaf = entries[count - 1], limits = 0;
    unsigned index = bit_field(leaf, ARM_TYPE_SHIFT + 2, ARM_TYPE_SHIFT);

    if (!(leaf & ARM_VALID) || (level == 0 && !(leaf & ARM_TABLE_OR_PAGE)) ||
        level > arm_4k.top_leaf_level + wide)
        return;
    if (wide)
        mapping->target.value |= bit_field(leaf, 9, 8) << 50;
    /* This is how edk2 takes away the right to read. No TLB holds such a page. */
    if (!(leaf & ARM_ACCESSED) && !(own->tcr & layout->sets_accessed)) {
        mapping->state = HANDOVER_LOCKED;
        return;
    }
    for (unsigned i = 0; i + 1 < count && !(own->tcr & layout->no_table_rights); i++)
        limits |= entries[i];
    mapping->state = HANDOVER_MAPPED;
    mapping->type = cache_type_of(bit_field(own->mair, 8 * index + 7, 8 * index));
    decode_rights(own, leaf, limits, mapping);
}

const struct handover_rules arm_handover_rules = {
    .runtime_page_bytes = 64 * KIB,
    .maps_only_ram = true,
    .fetches_from_devices = true,
    .audit_entry = audit_entry,
    .audit_types = audit_types,
    .find_tables = find_tables,
    .decode = decode,
};

void arm_compare_frequency(uint64_t boot_hz, uint64_t own_hz, unsigned cpu_index,
                           struct audit *audit)
{
    audit_check(audit, &frequencies_differ, own_hz == boot_hz, AUDIT_NO_RANGE,
                "%" PRIu64 " Hz on CPU %u, %" PRIu64 " Hz on CPU 0", own_hz, cpu_index, boot_hz);
}
