/* The state at entry, the MTRRs themselves, and whether the CPUs agree. */
#include "tests/host/drivers/audit/audit_rig.h"

#define TYPES findings_of(audit_memory_types)

struct flip {
    uint64_t *word;
    uint64_t bits;
    const char *grade, *words;
};

static void check_flips(const struct flip *flips, size_t count)
{
    assert_clean(findings_at_entry());
    for (size_t i = 0; i < count; i++) {
        *flips[i].word ^= flips[i].bits;
        assert_only(findings_at_entry(), flips[i].grade);
        assert_only(findings_at_entry(), flips[i].words);
        *flips[i].word ^= flips[i].bits;
    }
}

CASE(each_rule_of_the_x86_entry_is_checked)
{
    struct x86_entry *entry = &audited.x86.entry;
    const struct flip flips[] = {
        {&entry->rflags, 0x400, "must entry-state", "direction flag"},
        {&entry->rflags, 0x200, "tolerated entry-controls", "interrupts are masked"},
        {&entry->cr0, 4, "must entry-state", "CR0.EM is set [UEFI 2.10, 2.3.4]"},
        {&entry->cr0, 8, "must entry-state", "CR0.TS"},
        {&entry->rsp, 8, "must entry-state", "the stack at 0x7ff8"},
    };

    audited_start_x86(4);
    entry->mxcsr |= 0x20;
    check_flips(flips, COUNT_OF(flips));
    entry->fp_control = 0x27f;
    entry->mxcsr = 0x9f80;
    assert_only(findings_at_entry(), "is 0x027f instead of 0x037f, MXCSR is 0x9f80");
}

CASE(each_rule_of_the_arm64_entry_is_checked)
{
    struct arm_handover *arm = &audited.arm;

    for (int el2 = 0; el2 < 2; el2++) {
        const struct flip flips[] = {
            {&arm->entry.isr, 0x100, "must serror", "SError pending"},
            {&arm->entry.daif, 0x80, "tolerated", "interrupts are masked"},
            {&arm->entry.sp, 8, "must", "the stack at 0x8008"},
            {&arm->sctlr, 1, "must", "SCTLR.M is clear"},
            {&arm->sctlr, 2, "must", "SCTLR.A is set"},
            {&arm->sctlr, 4, "must", "SCTLR.C is clear"},
            {&arm->sctlr, 8, "tolerated", "SCTLR.SA is clear"},
            {&arm->sctlr, 0x1000, "must", "SCTLR.I is clear"},
            {&arm->sctlr, BIT(25), "must", "SCTLR.EE is set"},
            {&arm->tcr, BIT(15), "must", "granule"},
            {&arm->tcr, el2 ? BIT(20) : BIT(37), "must", "TBI"},
            {&arm->tcr, el2 ? BIT(16) : BIT(32), "tolerated", "physical address size"},
            {&arm->fpcr, BIT(24), "must", "FPCR is 0x1000000"},
            {&arm->cntfrq, 25000000, "must", "CNTFRQ is 0"},
            el2 ? (struct flip){&arm->cnthctl, 2, "tolerated", "CNTHCTL_EL2"}
                : (struct flip){&arm->fp_control, BIT(21), "must", "FPEN"},
        };

        audited_start_arm(48, el2);
        arm->entry.isr = 0x80; /* a pending IRQ is no error */
        check_flips(flips, COUNT_OF(flips));
    }
    audited_start_arm(48, false);
    arm->at_el2 = true;
    assert_only(findings_at_entry(), "CNTHCTL_EL2");
    arm->cnthctl = 0xc00;
    assert_clean(findings_at_entry());
}

CASE(only_an_undefined_overlap_of_mtrrs_fails)
{
    audited_start_x86(4);
    audited_add_mtrr(16 * GIB, GIB, X86_WB);
    audited_add_mtrr(16 * GIB, MIB, X86_WB);
    audited_add_mtrr(16 * GIB + MIB, MIB, X86_WT);
    audited_add_mtrr(16 * GIB + 2 * MIB, MIB, X86_UC);
    assert_clean(TYPES);
    audited_add_mtrr(16 * GIB + 8 * MIB, MIB, X86_WC);
    assert_only(TYPES, "must mtrr-overlap");
    assert_only(TYPES, "0x400800000-0x4008fffff (WB by MTRR 1, WC by MTRR 5)");
    audited_add_mtrr(16 * GIB + 8 * MIB, 8 * MIB, X86_UC);
    assert_clean(TYPES);
}

CASE(doubtful_mtrr_settings_warn)
{
    struct mtrr_state *mtrrs = &audited.x86.types.mtrrs;

    audited_start_x86(4);
    mtrrs->pairs[0].mask |= BITS(45, 40); /* bits that choose an encryption key */
    assert_clean(TYPES);
    mtrrs->pairs[0].mask &= BITS(35, 0);
    assert_only(TYPES, "advice mtrr-mask");
    audited_start_x86(4);
    mtrrs->amd_configuration = BIT(19);
    assert_only(TYPES, "advice mtrr-dram-bits");
    audited_start_x86(4);
    audited.x86.entry.cr0 |= BIT(30);
    mtrrs->default_type = 6;
    assert_contains(TYPES, "nothing is cached: CR0.CD is set and 1 more");
}

static struct x86_comparison with;
static struct x86_types *const other = &audited.x86.types;

static void start_two_cpus(bool is_guest)
{
    audited_start_x86(4);
    other->mtrrs.default_type |= 0x400;
    memset(other->mtrrs.fixed, X86_WB, sizeof(other->mtrrs.fixed));
    audited_add_mtrr(8 * GIB, 8 * GIB, X86_WB);
    with = (struct x86_comparison){*other, 40, is_guest};
}

static const char *compared(void)
{
    struct audit audit = {0};

    x86_compare_types(&with, other, 7, &audit);
    return findings_in(&audit);
}

CASE(mtrrs_that_give_the_same_types_agree)
{
    start_two_cpus(false);
    assert_clean(compared());
    other->mtrrs.pairs[1].mask &= ~UINT64_C(0x800);
    audited_add_mtrr(12 * GIB, 4 * GIB, X86_WB);
    audited_add_mtrr(8 * GIB, 4 * GIB, X86_WB);
    other->mtrrs.fixed[0] |= 0x1818; /* AMD's bits for DRAM, which a CPU may show or hide */
    assert_clean(compared());
}

CASE(cpus_whose_mtrrs_differ_fail_and_whose_pats_differ_warn)
{
    for (int guest = 0; guest < 2; guest++) {
        start_two_cpus(guest);
        audited_add_mtrr(TIB - PAGE, PAGE, X86_WC);
        assert_only(compared(), "must mtrrs-differ");
        assert_only(compared(), "0xfffffff000-0xffffffffff (WC on CPU 7, UC on CPU 0) [Intel SDM");
        start_two_cpus(guest);
        other->mtrrs.default_type |= X86_WB;
        assert_only(compared(), "0x100000-0x3fffffff (WB on CPU 7, UC on CPU 0)");
        start_two_cpus(guest);
        other->pat ^= BIT(56);
        assert_only(compared(), "tolerated pats-differ");
    }
}

CASE(fixed_ranges_that_differ_only_warn)
{
    start_two_cpus(false);
    other->mtrrs.fixed[0] ^= UINT64_C(6) << 8;
    other->mtrrs.fixed[2] ^= 6;
    other->mtrrs.fixed[10] ^= UINT64_C(3) << 56;
    assert_only(compared(), "tolerated fixed-mtrrs-differ");
    assert_only(compared(),
                "0x10000-0x1ffff (UC on CPU 7, WB on CPU 0), 0xa0000-0xa3fff (UC on CPU "
                "7, WB on CPU 0), 0xff000-0xfffff (WP on");
}

CASE(a_cpu_that_firmware_left_out_fails_unless_a_hypervisor_may_have_cleared_it)
{
    start_two_cpus(false);
    other->mtrrs = (struct mtrr_state){.pair_count = 8};
    assert_contains(compared(), "must mtrrs-differ");
    with.is_guest = true;
    assert_only(compared(), "unchecked other CPUs' MTRRs");
}

CASE(stripes_do_not_hold_up_the_comparison)
{
    start_two_cpus(false);
    other->mtrrs.pairs[1].mask = PAGE | 0x800;
    with.boot = *other;
    assert_only(compared(), "too many ranges");
}

CASE(a_cpu_with_another_counter_frequency_fails)
{
    struct audit audit = {0};

    arm_compare_frequency(25000000, 25000000, 1, &audit);
    assert_clean(findings_in(&audit));
    arm_compare_frequency(25000000, 0, 2, &audit);
    assert_only(findings_in(&audit), "must cntfrq-differs");
}
