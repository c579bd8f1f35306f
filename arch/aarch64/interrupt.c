/*
 * The arm64 side of arch/interrupt.h. cpu_irq_mask() raises the GIC's priority mask and leaves
 * PSTATE.I clear, so that urgent interrupts still arrive, as NMIs do on x86-64.
 */
#include "arch/common/interrupt.h"
#include "arch/aarch64/gic.h"
#include "arch/aarch64/registers.h"
#include "arch/common/alarm.h"
#include "arch/io.h"

/*
 * Secure firmware can make the GIC halve a priority and add 0x80 (GICD_CTLR.DS), and do the same to
 * the mask (SCR_EL3.FIQ). These values keep their order in all four combinations.
 */
#define PRIORITY_URGENT 0x00
#define MASK_ALL_BUT_URGENT 0xa0
#define PRIORITY_ORDINARY 0xd0
#define MASK_NOTHING 0xf0

/* In the value of cpu_irq_state(), beside the DAIF bits: the priority mask is raised. */
#define STATE_MASKED BIT(0)

/* A signal's number is that of its software-generated interrupt. */
#define SIGNAL_BITS ((1U << CPU_SIGNAL_COUNT) - 1)

/* Firmware's shared interrupts that came while Plumb ran. They wait, disabled, until it leaves. */
static atomic_uint postponed[(GIC_FIRST_SPECIAL + 31) / 32];

static const struct gic_driver *driver(void)
{
    return arm_features.gic.version >= 3 ? &gic_v3 : &gic_v2;
}

bool interrupt_registers(size_t index, struct phys_range *range)
{
    const struct machine_gic *gic = &arm_features.gic;
    size_t regions = gic->redistributor_region_count;

    if (index == 0)
        *range = (struct phys_range){gic->distributor, 4 * KIB};
    else if (index == 1)
        *range = (struct phys_range){driver() == &gic_v2 ? gic->cpu_interface : paddr(0), 4 * KIB};
    else if (index < 2 + regions)
        *range = gic->redistributor_regions[index - 2];
    else if (index < 2 + regions + cpu_count)
        *range = (struct phys_range){cpus[index - 2 - regions].described.redistributor,
                                     2 * GIC_FRAME_BYTES};
    else
        return false;
    if (!range->base.value)
        range->bytes = 0;
    return true;
}

uint32_t gic_own_interrupts(void)
{
    return SIGNAL_BITS | 1U << arm_timer_interrupt() | 1U << arm_pmu_interrupt();
}

static vaddr_t private_register(const struct cpu *cpu, unsigned offset)
{
    return vaddr_add(cpu->private.gic_private, offset);
}

static vaddr_t shared_register(unsigned offset, size_t word)
{
    return vaddr(arm_features.gic.distributor.value + offset + 4 * word);
}

static void enable_only(const struct cpu *cpu, uint32_t interrupts)
{
    mmio_write32(private_register(cpu, GIC_CLEAR_ENABLE), ~interrupts);
    mmio_write32(private_register(cpu, GIC_SET_ENABLE), interrupts);
}

const char *controller_open(struct cpu *cpu)
{
    struct arm_gic_state *saved = &cpu->private.firmware.gic;
    const char *why_not =
        arm_features.gic.distributor.value ? driver()->open(cpu) : "firmware describes no GIC";

    if (why_not)
        return why_not;
    arm_timer_borrow(cpu);
    saved->enabled = mmio_read32(private_register(cpu, GIC_SET_ENABLE));
    for (uint32_t left = gic_own_interrupts(); left; left &= left - 1) {
        unsigned id = __builtin_ctz(left);
        vaddr_t priority = private_register(cpu, GIC_PRIORITY + id);

        saved->priorities[id] = mmio_read8(priority);
        mmio_write8(priority, id == CPU_SIGNAL_ORDINARY ? PRIORITY_ORDINARY : PRIORITY_URGENT);
    }
    enable_only(cpu, gic_own_interrupts());
    driver()->set_priority_mask(MASK_NOTHING);
    cpu->private.masked = false;
    cpu->private.gic_open = true;
    return NULL;
}

void controller_unmask(struct cpu *cpu)
{
    (void)cpu;
    cpu_irq_restore(READ_REGISTER(daif) & ~DAIF_IRQ);
}

void controller_close(struct cpu *cpu)
{
    const struct arm_gic_state *saved = &cpu->private.firmware.gic;

    BARRIER("msr daifset, #2");
    cpu->private.gic_open = false;
    enable_only(cpu, saved->enabled);
    for (uint32_t left = gic_own_interrupts(); left; left &= left - 1) {
        unsigned id = __builtin_ctz(left);

        mmio_write8(private_register(cpu, GIC_PRIORITY + id), saved->priorities[id]);
    }
    arm_timer_release(cpu);
    for (size_t word = 0; cpu->index == 0 && word < COUNT_OF(postponed); word++) {
        if (postponed[word])
            mmio_write32(shared_register(GIC_SET_ENABLE, word),
                         atomic_exchange(&postponed[word], 0));
    }
    driver()->close(cpu);
}

enum error controller_send(struct cpu *cpu, enum cpu_signal signal)
{
    /* Completes earlier stores before the interrupt can be taken. */
    BARRIER("dsb ishst");
    return driver()->send(cpu, signal);
}

static void postpone(unsigned id)
{
    uint32_t bit = 1U << id % 32;

    mmio_write32(shared_register(GIC_CLEAR_ENABLE, id / 32), bit);
    mmio_write32(shared_register(GIC_SET_PENDING, id / 32), bit);
    postponed[id / 32] |= bit;
}

void arm_handle_interrupt(const struct trap *trap)
{
    uint32_t token = driver()->acknowledge();
    unsigned id = token & driver()->id_mask;

    if (id >= GIC_FIRST_SPECIAL && id < 1024)
        return;
    if (id < CPU_SIGNAL_COUNT)
        interrupt_receive(id, trap);
    else if (id == arm_timer_interrupt())
        alarm_expired(trap);
    else if (id == arm_pmu_interrupt())
        alarm_overflowed(trap);
    else if (id >= GIC_PRIVATE_COUNT && id < GIC_FIRST_SPECIAL)
        postpone(id);
    driver()->end(token);
}

uint64_t cpu_irq_state(void)
{
    return READ_REGISTER(daif) | (cpu_self()->private.masked ? STATE_MASKED : 0);
}

uint64_t cpu_irq_mask(void)
{
    uint64_t state = cpu_irq_state();

    cpu_irq_restore(state | STATE_MASKED);
    return state;
}

void cpu_irq_restore(uint64_t state)
{
    struct cpu_private *own = &cpu_self()->private;
    bool masked = state & STATE_MASKED;

    if (own->gic_open && masked != own->masked) {
        /* The flag and the mask change as one, even if a handler abandons this code. */
        BARRIER("msr daifset, #2");
        own->masked = masked;
        driver()->set_priority_mask(masked ? MASK_ALL_BUT_URGENT : MASK_NOTHING);
    }
    WRITE_REGISTER(daif, state & ~STATE_MASKED);
}
