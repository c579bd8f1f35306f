/* The arm64 capture for arch/handover.h. */
#include "arch/aarch64/handover_rules.h"
#include "arch/aarch64/registers.h"

struct arm_entry arm_entry;

const char handover_comparison[] =
    "compared CNTFRQ; firmware hands over no MAIR or tables on a CPU that starts with its MMU off";

const struct cpu_handover *handover_capture(void)
{
    static struct arm_handover record;
    struct arm_regime regime;

    arm_save_regime(&regime);
    record = (struct arm_handover){
        .common.rules = &arm_handover_rules,
        .entry = arm_entry,
        .at_el2 = arm_at_el2(),
        .has_el0 = !arm_at_el2() || arm_firmware_uses_e2h(),
        .sctlr = regime.sctlr,
        .tcr = regime.tcr,
        .ttbr0 = regime.ttbr0,
        .mair = regime.mair,
        .fp_control = regime.fp_control,
        .fpcr = READ_REGISTER(fpcr),
        .cntfrq = READ_REGISTER(cntfrq_el0),
        .cnthctl = arm_at_el2() ? READ_REGISTER(cnthctl_el2) : 0,
        .mmfr0 = READ_REGISTER(id_aa64mmfr0_el1),
    };
    return &record.common;
}

void handover_compare_cpu(struct audit *audit)
{
    static uint64_t boot_hz;
    uint64_t hz = READ_REGISTER(cntfrq_el0);

    if (cpu_self()->index == 0)
        boot_hz = hz;
    else
        arm_compare_frequency(boot_hz, hz, cpu_self()->index, audit);
}
