/* Swapping vectors and stack pointers with firmware's. */
#include "arch/common/world.h"

#include "arch/aarch64/registers.h"
#include "arch/common/trap.h"
#include "arch/user.h"

void arm_save_regime(struct arm_regime *regime)
{
    *regime = (struct arm_regime){
        .sctlr = READ_OWN(sctlr),
        .tcr = READ_OWN(tcr),
        .ttbr0 = READ_OWN(ttbr0),
        .mair = READ_OWN(mair),
        .fp_control = arm_at_el2() ? READ_REGISTER(cptr_el2) : READ_REGISTER(cpacr_el1),
        .hcr = arm_at_el2() ? READ_REGISTER(hcr_el2) : 0,
    };
}

void world_enter(struct cpu *cpu)
{
    struct arm_firmware_state *firmware = &cpu->private.firmware;

    firmware->daif = READ_REGISTER(daif);
    BARRIER("msr daifset, #0xf");
    firmware->vbar = READ_OWN(vbar);
    firmware->tpidr = READ_REGISTER(tpidr_el1);
    arm_save_regime(&firmware->regime);

    arm_adopt_stacks(&firmware->stacks, cpu->stacks[ARM_TRAP_STACK].high);
    WRITE_REGISTER(tpidr_el1, cpu);
    WRITE_OWN(vbar, arm_vectors);
    /* The new vectors apply from the next instruction on. */
    BARRIER("isb");
}

void world_leave(struct cpu *cpu)
{
    const struct arm_firmware_state *firmware = &cpu->private.firmware;

    WRITE_OWN(vbar, firmware->vbar);
    WRITE_REGISTER(tpidr_el1, firmware->tpidr);
    arm_restore_stacks(&firmware->stacks);
    /* Firmware's vectors apply before its interrupts are let in. */
    BARRIER("isb");
    WRITE_REGISTER(daif, firmware->daif);
}

void world_open(struct cpu *cpu)
{
    /* PAN is named by its encoding, because the assembler is limited to ARMv8.0. */
    if (user_access_is_prevented()) {
        cpu->private.firmware.pan = READ_REGISTER(s3_0_c4_c2_3);
        WRITE_REGISTER(s3_0_c4_c2_3, PSTATE_PAN);
        cpu->private.has_pan = true;
    }
    /* Takes a pending SError at once, while cpu->switching_worlds is still set. */
    BARRIER("msr daifclr, #4; isb");
}

void world_close(struct cpu *cpu)
{
    if (cpu->private.has_pan)
        WRITE_REGISTER(s3_0_c4_c2_3, cpu->private.firmware.pan);
    cpu->private.has_pan = false;
    BARRIER("msr daifset, #0xf");
}

void trap_await_errors(void)
{
    /* The hint is ESB, which is a NOP on cores without the RAS extension. */
    BARRIER("dsb sy; hint #16; isb");
}

void cpu_halt(void)
{
    for (;;)
        BARRIER("msr daifset, #0xf; wfi");
}
