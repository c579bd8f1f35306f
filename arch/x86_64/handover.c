/* The x86-64 capture for arch/handover.h. */
#include "arch/cpu.h"
#include "arch/x86_64/features.h"
#include "arch/x86_64/handover_rules.h"
#include "arch/x86_64/registers.h"

struct x86_entry x86_entry;

_Static_assert(offsetof(struct x86_entry, mxcsr) == 24, "");
_Static_assert(offsetof(struct x86_entry, fp_control) == 28, "");

const char handover_comparison[] = "compared the MTRRs and firmware's PAT; starting a CPU resets "
                                   "its control registers, so those are not";

static void read_types(struct x86_types *types, uint64_t pat)
{
    *types = (struct x86_types){.has_mtrrs = x86_features.mtrrs, .pat = pat};
    if (types->has_mtrrs)
        x86_read_mtrrs(&types->mtrrs);
}

const struct cpu_handover *handover_capture(void)
{
    static struct x86_handover record;

    record = (struct x86_handover){
        .common = {&x86_handover_rules, .types_are_virtual = x86_features.hypervisor},
        .entry = x86_entry,
        .cr3 = READ_REGISTER(cr3),
        .cr4 = READ_REGISTER(cr4),
        .efer = read_msr(MSR_EFER),
        .physical_bits = x86_features.physical_bits,
    };
    read_types(&record.types, read_msr(MSR_PAT));
    return &record.common;
}

/*
 * Plumb never writes an MTRR, and each CPU saves its PAT before it loads Plumb's. The boot CPU's
 * are read anew, as firmware may have changed them on all CPUs since the capture.
 */
void handover_compare_cpu(struct audit *audit)
{
    static struct x86_comparison with;
    const struct cpu *cpu = cpu_self();
    struct x86_types own;

    read_types(&own, cpu->private.firmware.pat);
    if (cpu->index == 0)
        with = (struct x86_comparison){own, x86_features.physical_bits, x86_features.hypervisor};
    else
        x86_compare_types(&with, &own, cpu->index, audit);
}
