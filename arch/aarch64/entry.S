/* The secondary CPUs' entry point and spin loop, and the firmware calls that start them. */
#include "arch/aarch64/launch.h"
#include "arch/inline/asm.inc"
#include "arch/inline/offsets.h"

#define MPIDR_AFFINITY 0xff00ffffff

/* Applies an operation to the MMU's enable bit. It destroys x7. */
.macro change_mmu operation
    mrs x7, currentel
    tbnz x7, #3, 8f
    mrs x7, sctlr_el1
    \operation x7, x7, #1
    msr sctlr_el1, x7
    b 9f
8:  mrs x7, sctlr_el2
    \operation x7, x7, #1
    msr sctlr_el2, x7
    /* The change applies from the next instruction on. */
9:  isb
.endm

/* Applies a test of arm_start.missing[], given &arm_start in x0. A match goes to 2f. */
.macro refuse_for register, reason
    mrs x1, \register
    ldp x2, x3, [x0, #START_MISSING + 16 * (\reason - STATUS_FIRST_MISSING)]
    and x1, x1, x2
    mov x2, #\reason
    cmp x1, x3
    b.eq 2f
.endm

/* Entered with the MMU and the caches off, so it needs no stack until they are on. */
function arm_cpu_entry
    .cfi_undefined x30
    msr daifset, #0xf
    msr spsel, #1
    ic iallu

    /*
     * Each CPU finds its own stack by its affinity, so they may start together or late. A CPU that
     * is not listed was released by a shared spin table, and stops here.
     */
    mrs x1, mpidr_el1
    ldr x2, =MPIDR_AFFINITY
    and x1, x1, x2
    adrp x0, arm_start
    add x0, x0, :lo12:arm_start
    ldr x19, [x0, #START_CPUS]
1:  ldr x19, [x19, #CPU_OFFSET_NEXT]
    cbz x19, 3f
    ldr x2, [x19, #CPU_OFFSET_ID]
    cmp x1, x2
    b.ne 1b

    /* Cores may differ. One that cannot use these tables would misread them, so it stops. */
    refuse_for currentel, STATUS_WRONG_LEVEL
    refuse_for id_aa64mmfr0_el1, STATUS_NO_GRANULE
    refuse_for id_aa64mmfr1_el1, STATUS_NO_E2H
    bl arm_switch_regime
    ldr x2, [x19, #CPU_OFFSET_START_SP]
    mov sp, x2
    mov x0, x19
    mov x29, xzr
    bl arm_cpu_started

2:  ldp x1, x4, [x0, #START_STATUS_OFFSET]
    str x2, [x19, x1]
    /* Completes the status before the CPU is seen to be off. */
    dsb sy
    cbz x4, 3f
    ldr x0, =PSCI_CPU_OFF
    blr x4
3:  wfi
    b 3b
    .ltorg
end_function arm_cpu_entry

.macro firmware_call instruction
function arm_call_\instruction
    \instruction #0
    ret
end_function arm_call_\instruction
.endm

firmware_call smc
firmware_call hvc

/* Stores with the MMU off: a spin table is in unmapped memory, and its reader's caches are off. */
function arm_store_physical
    mrs x2, daif
    msr daifset, #0xf
    change_mmu bic
    dc civac, x0
    /* Orders the line's write-back before the store, and the store before the event. */
    dsb sy
    str x1, [x0]
    dsb sy
    sev
    change_mmu orr
    msr daif, x2
    ret
end_function arm_store_physical

/*
 * Spins on the release word at x0 with the MMU off, as firmware did. It writes the status at x1
 * only once the MMU is off, because the boot CPU may then free the tables. It clears the release
 * word no earlier than this, because other CPUs may share that word.
 */
function arm_spin
    .cfi_undefined x30
    /* Completes earlier accesses while the tables still apply. */
    dsb sy
    change_mmu bic
    str xzr, [x0]
    /* Orders that before the status, after which the boot CPU may write the word again. */
    dsb sy
    mov x2, #STATUS_PARKED
    str x2, [x1]
1:  ldr x1, [x0]
    cbnz x1, 2f
    wfe
    b 1b
2:  br x1
end_function arm_spin
