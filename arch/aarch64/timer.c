/*
 * The generic timer that follows clock_ticks(): the virtual one at EL1, the hypervisor's at EL2.
 * It compares against an absolute count, so firmware gets its tick back in phase.
 */
#include "arch/aarch64/gic.h"
#include "arch/aarch64/registers.h"
#include "arch/common/alarm.h"

#define TIMER_ENABLED 1

/* The IDs that the Base System Architecture recommends, for tables that state none. */
#define USUAL_EL2_INTERRUPT 26
#define USUAL_VIRTUAL_INTERRUPT 27

unsigned arm_timer_interrupt(void)
{
    const struct machine_gic *gic = &arm_features.gic;
    unsigned stated = arm_at_el2() ? gic->el2_timer_irq : gic->virtual_timer_irq;

    if (stated >= 16 && stated < GIC_PRIVATE_COUNT)
        return stated;
    return arm_at_el2() ? USUAL_EL2_INTERRUPT : USUAL_VIRTUAL_INTERRUPT;
}

static void load(uint64_t control, uint64_t compare)
{
    if (arm_at_el2()) {
        WRITE_REGISTER(cnthp_cval_el2, compare);
        WRITE_REGISTER(cnthp_ctl_el2, control);
    } else {
        WRITE_REGISTER(cntv_cval_el0, compare);
        WRITE_REGISTER(cntv_ctl_el0, control);
    }
    /* Deasserts the interrupt before its EOI, or it would be taken again. */
    BARRIER("isb");
}

void arm_timer_borrow(struct cpu *cpu)
{
    struct arm_firmware_state *firmware = &cpu->private.firmware;
    bool el2 = arm_at_el2();

    firmware->timer_control = el2 ? READ_REGISTER(cnthp_ctl_el2) : READ_REGISTER(cntv_ctl_el0);
    firmware->timer_compare = el2 ? READ_REGISTER(cnthp_cval_el2) : READ_REGISTER(cntv_cval_el0);
    timer_set(0);
}

void arm_timer_release(struct cpu *cpu)
{
    load(cpu->private.firmware.timer_control, cpu->private.firmware.timer_compare);
}

void timer_set(uint64_t ticks)
{
    load(ticks ? TIMER_ENABLED : 0, ticks ? ticks : UINT64_MAX);
}

void timer_sleep(uint64_t ticks)
{
    if (READ_REGISTER(daif) & DAIF_IRQ)
        return;
    /* A masked interrupt still ends WFI, and cannot slip in before it. */
    BARRIER("msr daifset, #2");
    timer_set(ticks);
    BARRIER("wfi; msr daifclr, #2");
}

/* The generic timer's interrupt is urgent already, so there is no second timer. */
bool nmi_timer_prove(bool may_keep, struct deadline deadline)
{
    (void)may_keep;
    (void)deadline;
    return false;
}

void nmi_timer_start(bool may_keep)
{
    (void)may_keep;
}

void nmi_timer_stop(void)
{
}
