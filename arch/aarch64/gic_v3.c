/* GICv3 and GICv4: a CPU interface in system registers, and a redistributor for each CPU. */
#include "arch/aarch64/gic.h"
#include "arch/aarch64/redistributor.h"
#include "arch/aarch64/registers.h"
#include "arch/clock.h"
#include "arch/io.h"

#define DISTRIBUTOR_GROUP_1 0x02U
#define DISTRIBUTOR_GROUPS 0x07U
#define DISTRIBUTOR_AFFINITY_ROUTING 0x10U
#define DISTRIBUTOR_WRITE_PENDING 0x80000000U

#define REDISTRIBUTOR_WAKER 0x14
#define WAKER_SLEEP 0x02U
#define WAKER_ASLEEP 0x04U

#define SYSTEM_REGISTERS_ENABLED BIT(0)
#define CONTROL_SPLIT_END BIT(1)
#define CONTROL_RANGE_SELECTOR BIT(18)

#define SETTLE_LIMIT_US 1000000

static bool wait_for_clear(vaddr_t address, uint32_t bits)
{
    POLL_SPINNING (deadline_in_us(SETTLE_LIMIT_US)) {
        if (!(mmio_read32(address) & bits))
            return true;
    }
    return false;
}

static vaddr_t distributor_control(void)
{
    return vaddr(arm_features.gic.distributor.value + GIC_CONTROL);
}

static const char *enable_distributor(struct arm_gic_state *saved)
{
    saved->distributor = mmio_read32(distributor_control()) & ~DISTRIBUTOR_WRITE_PENDING;
    if (!(saved->distributor & DISTRIBUTOR_AFFINITY_ROUTING)) {
        if (saved->distributor & DISTRIBUTOR_GROUPS)
            return "firmware runs the GIC in its legacy mode";
        /* Affinity routing cannot be turned off again, so it stays on for firmware. */
        saved->distributor |= DISTRIBUTOR_AFFINITY_ROUTING;
        mmio_write32(distributor_control(), saved->distributor);
    }
    if (!wait_for_clear(distributor_control(), DISTRIBUTOR_WRITE_PENDING))
        return "the GIC's distributor does not finish a write";
    mmio_write32(distributor_control(), saved->distributor | DISTRIBUTOR_GROUP_1);
    return NULL;
}

static const char *wake_redistributor(struct cpu *cpu)
{
    if (!cpu->private.gic_private.value) {
        uint64_t found = gic_find_redistributor(&arm_features.gic, &cpu->described).value;

        if (!found)
            return "the GIC has no redistributor for this CPU";
        cpu->private.gic_private = vaddr(found + GIC_FRAME_BYTES);
    }

    vaddr_t waker = vaddr(cpu->private.gic_private.value - GIC_FRAME_BYTES + REDISTRIBUTOR_WAKER);
    mmio_write32(waker, mmio_read32(waker) & ~WAKER_SLEEP);
    return wait_for_clear(waker, WAKER_ASLEEP) ? NULL : "the GIC's redistributor does not wake";
}

static const char *open_v3(struct cpu *cpu)
{
    struct arm_gic_state *saved = &cpu->private.firmware.gic;

    if (!bit_field(READ_REGISTER(id_aa64pfr0_el1), 27, 24))
        return "the CPU has no system registers for its GIC";

    const char *why_not = wake_redistributor(cpu);
    if (!why_not && cpu->index == 0)
        why_not = enable_distributor(saved);
    if (why_not)
        return why_not;
    WRITE_OWN(icc_sre, READ_OWN(icc_sre) | SYSTEM_REGISTERS_ENABLED);
    /* Makes that write take effect before the other ICC registers are used. */
    BARRIER("isb");
    if (!(READ_OWN(icc_sre) & SYSTEM_REGISTERS_ENABLED))
        return "firmware keeps the GIC's system registers off";

    vaddr_t group = vaddr_add(cpu->private.gic_private, GIC_GROUP);
    saved->group = mmio_read32(group);
    saved->control = READ_REGISTER(icc_ctlr_el1);
    saved->group_enabled = READ_REGISTER(icc_igrpen1_el1);
    saved->priority_mask = READ_REGISTER(icc_pmr_el1);
    mmio_write32(group, saved->group | gic_own_interrupts());
    WRITE_REGISTER(icc_ctlr_el1, saved->control & ~CONTROL_SPLIT_END);
    WRITE_REGISTER(icc_igrpen1_el1, 1);
    return NULL;
}

static void close_v3(struct cpu *cpu)
{
    const struct arm_gic_state *saved = &cpu->private.firmware.gic;

    mmio_write32(vaddr_add(cpu->private.gic_private, GIC_GROUP), saved->group);
    WRITE_REGISTER(icc_pmr_el1, saved->priority_mask);
    WRITE_REGISTER(icc_igrpen1_el1, saved->group_enabled);
    WRITE_REGISTER(icc_ctlr_el1, saved->control);
    if (cpu->index == 0)
        mmio_write32(distributor_control(), saved->distributor);
}

static void set_priority_mask(uint32_t mask)
{
    WRITE_REGISTER(icc_pmr_el1, mask);
    /* Tells the redistributor, which may be holding interrupts back on the old mask. */
    BARRIER("dsb sy");
}

static uint32_t acknowledge(void)
{
    uint32_t token = READ_REGISTER(icc_iar1_el1);

    /* Orders the acknowledgement before the handler's accesses. */
    BARRIER("dsb sy");
    return token;
}

static void end(uint32_t token)
{
    WRITE_REGISTER(icc_eoir1_el1, token);
}

static enum error send(const struct cpu *cpu, unsigned id)
{
    uint64_t target = cpu->described.id;
    uint64_t range = bit_field(target, 7, 4);

    if (range && !(READ_REGISTER(icc_ctlr_el1) & CONTROL_RANGE_SELECTOR))
        return ERR_RANGE;
    WRITE_REGISTER(icc_sgi1r_el1, bit_field(target, 39, 32) << 48 | range << 44 |
                                      bit_field(target, 23, 16) << 32 | (uint64_t)id << 24 |
                                      bit_field(target, 15, 8) << 16 |
                                      BIT(bit_field(target, 3, 0)));
    /* Makes the write take effect now, and not at some later context synchronisation. */
    BARRIER("isb");
    return OK;
}

const struct gic_driver gic_v3 = {open_v3,  close_v3, set_priority_mask, acknowledge, end,
                                  0xffffff, send};
