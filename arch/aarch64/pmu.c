/* The PMU's cycle counter (Arm ARM, "The Performance Monitors Extension"). */
#include "arch/aarch64/gic.h"
#include "arch/aarch64/registers.h"
#include "arch/common/alarm.h"

#define CYCLE_COUNTER BIT(31)
#define CONTROL_ENABLED BIT(0)
#define CONTROL_LONG_CYCLES BIT(6)
#define FILTER_COUNT_EL2 BIT(27)
#define EL2_PROHIBITIONS (BIT(17) | BIT(23))

#define VERSION_OWN_DESIGN 0xf
#define USUAL_INTERRUPT 23

unsigned arm_pmu_interrupt(void)
{
    unsigned stated = arm_features.gic.pmu_irq;

    return stated >= 16 && stated < GIC_PRIVATE_COUNT ? stated : USUAL_INTERRUPT;
}

const char *pmu_unavailable(void)
{
    unsigned version = bit_field(READ_REGISTER(id_aa64dfr0_el1), 11, 8);

    if (version == 0 || version == VERSION_OWN_DESIGN)
        return "this CPU has no standard PMU";
    if (arm_features.gic.pmu_irq != arm_pmu_interrupt())
        return "firmware names no private interrupt for the PMU";
    return NULL;
}

void pmu_open(struct cpu *cpu)
{
    struct arm_pmu_state *saved = &cpu->private.firmware.pmu;

    *saved = (struct arm_pmu_state){
        .control = READ_REGISTER(pmcr_el0),
        .counting = READ_REGISTER(pmcntenset_el0),
        .interrupting = READ_REGISTER(pmintenset_el1),
        .filter = READ_REGISTER(pmccfiltr_el0),
        .el2_control = arm_at_el2() ? READ_REGISTER(mdcr_el2) : 0,
    };
    if (arm_at_el2())
        WRITE_REGISTER(mdcr_el2, saved->el2_control & ~EL2_PROHIBITIONS);
    WRITE_REGISTER(pmintenclr_el1, UINT32_MAX);
    WRITE_REGISTER(pmccfiltr_el0, arm_at_el2() ? FILTER_COUNT_EL2 : 0);
    WRITE_REGISTER(pmcr_el0, CONTROL_ENABLED | CONTROL_LONG_CYCLES);
    pmu_set(INT32_MAX);
    WRITE_REGISTER(pmintenset_el1, CYCLE_COUNTER);
    WRITE_REGISTER(pmcntenset_el0, CYCLE_COUNTER);
    /* Starts the counter before the next instruction. */
    BARRIER("isb");
}

uint32_t pmu_cycles(void)
{
    return (uint32_t)READ_REGISTER(pmccntr_el0);
}

void pmu_set(uint32_t cycles)
{
    /* Cleared first: a short count may run out at once. */
    WRITE_REGISTER(pmovsclr_el0, CYCLE_COUNTER);
    WRITE_REGISTER(pmccntr_el0, -(uint64_t)cycles);
    /* Deasserts the interrupt before its EOI, or it would be taken again. */
    BARRIER("isb");
}

void pmu_close(struct cpu *cpu)
{
    const struct arm_pmu_state *saved = &cpu->private.firmware.pmu;

    WRITE_REGISTER(pmcntenclr_el0, CYCLE_COUNTER & ~saved->counting);
    WRITE_REGISTER(pmintenclr_el1, CYCLE_COUNTER);
    WRITE_REGISTER(pmovsclr_el0, CYCLE_COUNTER);
    WRITE_REGISTER(pmintenset_el1, saved->interrupting);
    WRITE_REGISTER(pmccfiltr_el0, saved->filter);
    WRITE_REGISTER(pmcr_el0, saved->control);
    if (arm_at_el2())
        WRITE_REGISTER(mdcr_el2, saved->el2_control);
    /* Deasserts the interrupt before firmware's are unmasked. */
    BARRIER("isb");
}
