/* GICv2: a memory-mapped CPU interface, and private interrupts banked in the distributor. */
#include "arch/aarch64/gic.h"
#include "arch/aarch64/registers.h"
#include "arch/io.h"

#define DISTRIBUTOR_TARGETS 0x800
#define DISTRIBUTOR_SOFTWARE 0xf00
#define SOFTWARE_TO_SELF (2U << 24)

#define INTERFACE_PRIORITY_MASK 0x04
#define INTERFACE_ACKNOWLEDGE 0x0c
#define INTERFACE_END 0x10
#define INTERFACE_BYPASS_BITS 0x1e0U

/* Enables the group that non-secure code sees, whether or not the GIC has a secure side. */
#define ENABLE 1U

static vaddr_t distributor(unsigned offset)
{
    return vaddr(arm_features.gic.distributor.value + offset);
}

static vaddr_t interface(unsigned offset)
{
    return vaddr(arm_features.gic.cpu_interface.value + offset);
}

static const char *open_v2(struct cpu *cpu)
{
    struct arm_gic_state *saved = &cpu->private.firmware.gic;

    if (!arm_features.gic.cpu_interface.value)
        return "firmware describes no GIC CPU interface";
    cpu->private.gic_private = distributor(0);
    cpu->private.gic_target = mmio_read32(distributor(DISTRIBUTOR_TARGETS)) & 0xff;
    saved->distributor = mmio_read32(distributor(GIC_CONTROL));
    saved->control = mmio_read32(interface(GIC_CONTROL));
    saved->priority_mask = mmio_read32(interface(INTERFACE_PRIORITY_MASK));
    if (cpu->index == 0)
        mmio_write32(distributor(GIC_CONTROL), saved->distributor | ENABLE);
    mmio_write32(interface(GIC_CONTROL), (saved->control & INTERFACE_BYPASS_BITS) | ENABLE);
    return NULL;
}

static void close_v2(struct cpu *cpu)
{
    const struct arm_gic_state *saved = &cpu->private.firmware.gic;

    mmio_write32(interface(INTERFACE_PRIORITY_MASK), saved->priority_mask);
    mmio_write32(interface(GIC_CONTROL), saved->control);
    if (cpu->index == 0)
        mmio_write32(distributor(GIC_CONTROL), saved->distributor);
}

static void set_priority_mask(uint32_t mask)
{
    mmio_write32(interface(INTERFACE_PRIORITY_MASK), mask);
    /* Completes the write before the code that it protects. */
    BARRIER("dsb sy");
}

static uint32_t acknowledge(void)
{
    return mmio_read32(interface(INTERFACE_ACKNOWLEDGE));
}

static void end(uint32_t token)
{
    mmio_write32(interface(INTERFACE_END), token);
}

static enum error send(const struct cpu *cpu, unsigned id)
{
    /* With one CPU, the target registers read as zero. */
    mmio_write32(distributor(DISTRIBUTOR_SOFTWARE),
                 id | (cpu == cpu_self() ? SOFTWARE_TO_SELF : cpu->private.gic_target << 16));
    return OK;
}

const struct gic_driver gic_v2 = {open_v2, close_v2, set_priority_mask, acknowledge, end,
                                  0x3ff,   send};
