/* Changing stacks and translation regimes. See arch/common/world.h and arch/common/trap.h. */
#include "arch/inline/asm.inc"
#include "arch/unwind/marks.h"

function call_on_stack
    .cfi_undefined x30
    stp x29, x30, [sp, #-32]!
    str x19, [sp, #16]
    mov x19, sp
    str x19, [x3]
    cmp x2, #0
    csel x2, x19, x2, eq
    ldr x4, =UNWIND_MARK_END
    stp xzr, x4, [x2, #-16]!
    mov sp, x2
    mov x29, sp
    mov x4, x0
    mov x0, x1
    blr x4
    /* A mark that stayed behind would end a later scan early. */
    str xzr, [sp, #8]
    mov sp, x19
    ldr x19, [sp, #16]
    ldp x29, x30, [sp], #32
    ret
    .ltorg
end_function call_on_stack

#define RECOVERY_BYTES 160

.macro preserved_registers operation
    \operation x19, x20, [sp, #16]
    \operation x21, x22, [sp, #32]
    \operation x23, x24, [sp, #48]
    \operation x25, x26, [sp, #64]
    \operation x27, x28, [sp, #80]
    \operation d8, d9, [sp, #96]
    \operation d10, d11, [sp, #112]
    \operation d12, d13, [sp, #128]
    \operation d14, d15, [sp, #144]
.endm

function recovery_call
    stp x29, x30, [sp, #-RECOVERY_BYTES]!
    .cfi_def_cfa_offset RECOVERY_BYTES
    .cfi_offset x29, -RECOVERY_BYTES
    .cfi_offset x30, 8 - RECOVERY_BYTES
    mov x29, sp
    preserved_registers stp
    str x29, [x2]
    mov x2, x0
    mov x0, x1
    blr x2
    mov x0, #0
.Lrecovered:
    preserved_registers ldp
    ldp x29, x30, [sp], #RECOVERY_BYTES
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa_offset 0
    ret
end_function recovery_call

function recovery_resume
    .cfi_undefined x30
    mov sp, x0
    mov x29, x0
    mov w0, w1
    b .Lrecovered
end_function recovery_resume

/* Saves both stack pointers, then goes on with the same stack in SP_EL0 and x1 in SP_ELx. */
function arm_adopt_stacks
    mov x2, sp
    mrs x5, spsel
    msr spsel, #1
    mov x4, sp
    mov sp, x1
    msr spsel, #0
    mov x3, sp
    mov sp, x2
    stp x3, x4, [x0]
    str x5, [x0, #16]
    ret
end_function arm_adopt_stacks

function arm_restore_stacks
    mov x2, sp
    ldp x3, x4, [x0]
    ldr x5, [x0, #16]
    mov sp, x3
    msr spsel, #1
    mov sp, x4
    msr spsel, x5
    mov sp, x2
    ret
end_function arm_restore_stacks

/*
 * Loads a struct arm_regime. Old and new TLB entries must never meet, so the MMU is off meanwhile;
 * no data is touched then, and both regimes map this code at its physical address.
 */
.macro switch_regime el, fp_control, invalidate_all
    mrs x7, sctlr_\el
    bic x7, x7, #1
    msr sctlr_\el, x7
    /* The MMU is off before anything that it depends on changes. */
    isb
    .ifc \el, el2
    msr hcr_el2, x6
    /* E2H, which sets the layout of what follows, applies first. */
    isb
    .endif
    msr \fp_control, x5
    msr mair_\el, x4
    msr tcr_\el, x2
    msr ttbr0_\el, x3
    /* The new registers apply before the invalidation, and that ends before the MMU is on. */
    isb
    tlbi \invalidate_all
    dsb nsh
    isb
    msr sctlr_\el, x1
    /* The return is fetched through the new tables. */
    isb
    ret
.endm

function arm_switch_regime
    ldp x1, x2, [x0]
    ldp x3, x4, [x0, #16]
    ldp x5, x6, [x0, #32]
    /* Completes earlier accesses under the old regime, and table stores before the new walks. */
    dsb sy
    mrs x7, currentel
    tbnz x7, #3, 1f
    switch_regime el1, cpacr_el1, vmalle1
1:  switch_regime el2, cptr_el2, alle2
end_function arm_switch_regime

/* Writes HCR_EL2, reads it back and restores it, with the MMU off as E2H changes the regime. */
function arm_try_hcr
    mrs x1, daif
    msr daifset, #0xf
    mrs x2, sctlr_el2
    mrs x3, hcr_el2
    bic x4, x2, #1
    /* Completes earlier accesses. After each write, an ISB makes it apply before the next. */
    dsb sy
    msr sctlr_el2, x4
    isb
    msr hcr_el2, x0
    isb
    mrs x0, hcr_el2
    msr hcr_el2, x3
    isb
    /* A TLB may cache E2H. The invalidation ends before the MMU is on. */
    tlbi alle2
    dsb nsh
    isb
    msr sctlr_el2, x2
    isb
    msr daif, x1
    ret
end_function arm_try_hcr
