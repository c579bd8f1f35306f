#include "arch/x86_64/handover_rules.h"

#include <inttypes.h>

#include "arch/formats/x86_64.h"
#include "arch/x86_64/registers.h"

#define RFLAGS_INTERRUPTS BIT(9)
#define RFLAGS_DIRECTION BIT(10)
#define CR0_EM BIT(2)
#define CR0_TS BIT(3)
#define FP_CONTROL 0x037f
#define MXCSR 0x1f80
#define MXCSR_FLAGS BITS(5, 0) /* any arithmetic may set them */

#define SMALL_PAGE_PAT BIT(7)
#define LARGE_PAGE_PAT BIT(12)

/* Masks with gaps can make billions of stripes. */
#define MAX_COMPARED_RANGES 4096

#define UEFI_X64 "UEFI 2.10, 2.3.4"
#define SDM_MTRRS "Intel SDM 3A, \"Memory Type Range Registers\""

static const struct audit_rule entry_state = {"entry-state", AUDIT_MUST,
                                              "the image was entered in the wrong state", UEFI_X64};
static const struct audit_rule entry_controls = {
    "entry-controls", AUDIT_TOLERATED, "the image was entered with a control amiss", UEFI_X64};
static const struct audit_rule caches_off = {"caches-off", AUDIT_ADVICE, "nothing is cached",
                                             "fwts, mtrr"};
static const struct audit_rule mtrr_overlap = {
    "mtrr-overlap", AUDIT_MUST, "MTRRs overlap with types whose result is undefined", SDM_MTRRS};
static const struct audit_rule mtrr_mask = {
    "mtrr-mask", AUDIT_ADVICE, "an MTRR's mask has a gap, so that its range repeats", SDM_MTRRS};
static const struct audit_rule fixed_unlocked = {
    "mtrr-dram-bits", AUDIT_ADVICE, "SYSCFG.MtrrFixDramModEn is still set", "fwts, mtrr"};
static const struct audit_rule no_mtrrs = {
    "memory types", AUDIT_UNCHECKED,
    "the CPU shows no MTRRs, so the page tables do not decide them", NULL};
static const struct audit_rule mtrrs_differ = {
    "mtrrs-differ", AUDIT_MUST, "a CPU's MTRRs give other types than the boot CPU's", SDM_MTRRS};
static const struct audit_rule fixed_differ = {
    "fixed-mtrrs-differ", AUDIT_TOLERATED,
    "a CPU's MTRRs give the first MiB other types than the boot CPU's", SDM_MTRRS};
static const struct audit_rule pats_differ = {"pats-differ", AUDIT_TOLERATED,
                                              "a CPU's PAT is not the boot CPU's",
                                              "Intel SDM 3A, \"Page Attribute Table\""};
static const struct audit_rule mtrrs_cleared = {
    "other CPUs' MTRRs", AUDIT_UNCHECKED,
    "they are as at reset, and a hypervisor may clear them when it starts a CPU", NULL};
static const struct audit_rule too_striped = {"other CPUs' MTRRs", AUDIT_UNCHECKED,
                                              "they make too many ranges to compare", NULL};

static const struct x86_handover *own_record(const struct cpu_handover *cpu)
{
    return (const struct x86_handover *)cpu;
}

static void audit_entry(const struct cpu_handover *cpu, struct audit *audit)
{
    const struct x86_entry *entry = &own_record(cpu)->entry;

    audit_check(audit, &entry_state, !(entry->rflags & RFLAGS_DIRECTION), AUDIT_NO_RANGE,
                "the direction flag is set");
    audit_check(audit, &entry_state, !(entry->cr0 & CR0_EM), AUDIT_NO_RANGE, "CR0.EM is set");
    audit_check(audit, &entry_state, !(entry->cr0 & CR0_TS), AUDIT_NO_RANGE, "CR0.TS is set");
    audit_check(audit, &entry_state, entry->fp_control == FP_CONTROL, AUDIT_NO_RANGE,
                "the x87 control word is 0x%04x instead of 0x%04x", entry->fp_control, FP_CONTROL);
    audit_check(audit, &entry_state, (entry->mxcsr & ~MXCSR_FLAGS) == MXCSR, AUDIT_NO_RANGE,
                "MXCSR is 0x%04x instead of 0x%04x", (unsigned)entry->mxcsr, MXCSR);
    /* The call has pushed its return address. */
    audit_check(audit, &entry_state, is_aligned(entry->rsp + 8, 16), AUDIT_NO_RANGE,
                "the stack at 0x%" PRIx64 " is not aligned to 16 bytes", entry->rsp + 8);
    audit_check(audit, &entry_controls, entry->rflags & RFLAGS_INTERRUPTS, AUDIT_NO_RANGE,
                "interrupts are masked");
}

static void audit_overlap(const struct mtrr_state *mtrrs, size_t i, size_t j, struct audit *audit)
{
    struct phys_range both = mtrr_overlap_of(mtrrs, i, j);
    enum x86_type first = mtrr_pair_type(mtrrs, i), second = mtrr_pair_type(mtrrs, j);

    if (!both.bytes || first == second)
        return;
    audit_check(audit, &mtrr_overlap,
                mtrr_is_defined(mtrrs, both.base) &&
                    mtrr_is_defined(mtrrs, paddr(phys_range_end(both) - 1)),
                both, "%s by MTRR %zu, %s by MTRR %zu", x86_type_name(first), i,
                x86_type_name(second), j);
}

static void audit_types(const struct cpu_handover *cpu, struct audit *audit,
                        struct message *summary)
{
    const struct x86_handover *own = own_record(cpu);
    const struct mtrr_state *mtrrs = &own->types.mtrrs;
    bool enabled = mtrrs->default_type & MTRR_ENABLE;
    size_t used = 0;

    message_add(summary, "PAT 0x%016" PRIx64, own->types.pat);
    audit_check(audit, &caches_off, !(own->entry.cr0 & CR0_CACHES_OFF), AUDIT_NO_RANGE,
                "CR0.CD is set");
    if (!audit_check(audit, &no_mtrrs, own->types.has_mtrrs, AUDIT_NO_RANGE, "%s", "") ||
        !audit_check(audit, &caches_off, enabled, AUDIT_NO_RANGE, "the MTRRs are off"))
        return;
    audit_check(audit, &fixed_unlocked, !(mtrrs->amd_configuration & AMD_FIXED_DRAM_WRITABLE),
                AUDIT_NO_RANGE, "%s", "");
    for (size_t i = 0; i < mtrrs->pair_count; i++) {
        uint64_t mask = mtrrs->pairs[i].mask & BITS(own->physical_bits - 1, 12);

        if (!(mtrrs->pairs[i].mask & MTRR_PAIR_VALID))
            continue;
        used++;
        audit_check(audit, &mtrr_mask, !mask || mask + (mask & -mask) == BIT(own->physical_bits),
                    AUDIT_NO_RANGE, "MTRR %zu has 0x%" PRIx64 " for %u address bits", i, mask,
                    own->physical_bits);
        for (size_t j = 0; j < i; j++)
            audit_overlap(mtrrs, j, i, audit);
    }
    message_add(summary, "; MTRRs: %s by default, %zu of %zu variable ranges in use",
                x86_type_name(mtrrs->default_type & 7), used, mtrrs->pair_count);
}

/* Firmware's tables have no X86_LINK, and an absent entry may hold anything. */
static bool is_table(uint64_t entry)
{
    return (entry & (X86_PRESENT | X86_LARGE)) == X86_PRESENT;
}

static enum error find_tables(const struct cpu_handover *cpu, struct paging_format *format,
                              paddr_t *root)
{
    const struct x86_handover *own = own_record(cpu);

    *format = own->cr4 & CR4_LA57 ? x86_5level : x86_4level;
    format->is_table = is_table;
    *root = paddr(own->cr3 & X86_ADDRESS);
    return OK;
}

static enum cache_type cache_type_of(enum x86_type type)
{
    static const enum cache_type types[8] = {
        [X86_UC] = CACHE_UNCACHED,      [X86_WC] = CACHE_COMBINING,  [X86_WT] = CACHE_WRITE_THROUGH,
        [X86_WP] = CACHE_WRITE_PROTECT, [X86_WB] = CACHE_WRITE_BACK,
    };

    return types[type];
}

static void decode_type(const struct x86_types *types, uint64_t leaf, unsigned level,
                        struct handover_mapping *mapping)
{
    unsigned index = bit_field(leaf, X86_TYPE_SHIFT + 1, X86_TYPE_SHIFT) |
                     (leaf & (level ? LARGE_PAGE_PAT : SMALL_PAGE_PAT) ? 4 : 0);
    enum x86_type pat = bit_field(types->pat, 8 * index + 2, 8 * index);

    /* Only a hypervisor hides them, and it then chooses the types itself. */
    if (!types->has_mtrrs)
        return;
    mapping->type =
        cache_type_of(mtrr_effective_type(mtrr_type(&types->mtrrs, mapping->target), pat));
    mapping->bytes = min_u64(mapping->bytes, mtrr_uniform_bytes(&types->mtrrs, mapping->target));
}

static void decode(const struct cpu_handover *cpu, const uint64_t *entries, unsigned count,
                   unsigned level, struct handover_mapping *mapping)
{
    const struct x86_handover *own = own_record(cpu);
    uint64_t all = UINT64_MAX, any = 0;

    for (unsigned i = 0; i < count; i++) {
        all &= entries[i];
        any |= entries[i];
    }
    /* Without NXE, the bit is reserved. */
    if (!(all & X86_PRESENT) || level > x86_4level.top_leaf_level ||
        (any & X86_NO_EXECUTE && !(own->efer & EFER_NXE)))
        return;
    mapping->state = HANDOVER_MAPPED;
    mapping->writable = all & X86_WRITABLE || !(own->entry.cr0 & CR0_WP);
    mapping->executable = !(any & X86_NO_EXECUTE) && !(all & X86_USER && own->cr4 & CR4_SMEP);
    decode_type(&own->types, entries[count - 1], level, mapping);
}

const struct handover_rules x86_handover_rules = {
    .runtime_page_bytes = 4 * KIB,
    .audit_entry = audit_entry,
    .audit_types = audit_types,
    .find_tables = find_tables,
    .decode = decode,
};

static bool is_as_at_reset(const struct mtrr_state *mtrrs)
{
    uint64_t any = mtrrs->default_type;

    for (size_t i = 0; i < mtrrs->pair_count; i++)
        any |= mtrrs->pairs[i].mask;
    return !any;
}

/* By the types that result: the order of the registers, and what unused ones hold, do not count. */
static void compare_mtrrs(const struct x86_comparison *with, const struct mtrr_state *own,
                          unsigned cpu_index, struct audit *audit)
{
    const struct mtrr_state *boot = &with->boot.mtrrs;
    uint64_t at = 0, end = BIT(with->physical_bits);

    for (unsigned i = 0; i < MAX_COMPARED_RANGES && at < end; i++) {
        enum x86_type expected = mtrr_type(boot, paddr(at)), actual = mtrr_type(own, paddr(at));
        uint64_t bytes =
            min_u64(mtrr_uniform_bytes(boot, paddr(at)), mtrr_uniform_bytes(own, paddr(at)));

        bytes = min_u64(bytes, (at < MIB ? MIB : end) - at);
        audit_check(audit, at < MIB ? &fixed_differ : &mtrrs_differ, actual == expected,
                    (struct phys_range){paddr(at), bytes}, "%s on CPU %u, %s on CPU 0",
                    x86_type_name(actual), cpu_index, x86_type_name(expected));
        at += bytes;
    }
    audit_check(audit, &too_striped, at >= end, AUDIT_NO_RANGE, "CPU %u", cpu_index);
}

void x86_compare_types(const struct x86_comparison *with, const struct x86_types *own,
                       unsigned cpu_index, struct audit *audit)
{
    bool may_be_cleared =
        with->is_guest && is_as_at_reset(&own->mtrrs) && !is_as_at_reset(&with->boot.mtrrs);

    audit_check(audit, &pats_differ, own->pat == with->boot.pat, AUDIT_NO_RANGE,
                "0x%016" PRIx64 " on CPU %u, 0x%016" PRIx64 " on CPU 0", own->pat, cpu_index,
                with->boot.pat);
    if (audit_check(audit, &mtrrs_cleared, !may_be_cleared, AUDIT_NO_RANGE, "CPU %u", cpu_index))
        compare_mtrrs(with, &own->mtrrs, cpu_index, audit);
}
