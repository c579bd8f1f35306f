/* Where other CPUs come in and wait, and the calls that start them. */
#include "arch/asm.inc"
#include "arch/offsets.h"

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

/* Entered with the MMU and the caches off, so it needs no stack until they are on. */
function arm_cpu_entry
    .cfi_undefined x30
    msr daifset, #0xf
    msr spsel, #1
    ic iallu
    adrp x0, arm_start_regime
    add x0, x0, :lo12:arm_start_regime
    bl arm_switch_regime

    /* Each CPU finds its own stack by its affinity, so all can start at once, and late. */
    mrs x1, mpidr_el1
    ldr x2, =MPIDR_AFFINITY
    and x1, x1, x2
    adrp x0, cpus
    ldr x0, [x0, :lo12:cpus]
1:  ldr x0, [x0, #CPU_OFFSET_NEXT]
    cbz x0, 2f
    ldr x2, [x0, #CPU_OFFSET_ID]
    cmp x1, x2
    b.ne 1b
    ldr x2, [x0, #CPU_OFFSET_START_SP]
    mov sp, x2
    mov x29, xzr
    bl arm_cpu_started
    /* One that is not listed, let out by a shared spin table, must not rest on the tables. */
2:  change_mmu bic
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

/* With the MMU off: a spin table lies in reserved memory, and its reader has no cache on. */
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
 * Waits as firmware's spin table did, with the MMU off. The flag at x1 is set only then, since the
 * tables may be freed at once. The release word is cleared this late because CPUs may share it.
 */
function arm_spin
    .cfi_undefined x30
    /* Completes earlier accesses while the tables still apply. */
    dsb sy
    change_mmu bic
    str xzr, [x0]
    /* Orders that before the flag, after which the boot CPU may write the word again. */
    dsb sy
    mov x2, #1
    str x2, [x1]
1:  ldr x1, [x0]
    cbnz x1, 2f
    wfe
    b 1b
2:  br x1
end_function arm_spin
