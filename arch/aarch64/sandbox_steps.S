/* The part of arch/sandbox.h that runs under the sandbox's tables and vectors. */
#include "arch/inline/asm.inc"
#include "arch/sandbox.h"

#define SPSR_ALL_MASKED 0x3c0
#define CLASS_SUPERVISOR_CALL 0x15
#define CURRENTEL_EL2_BIT 3
#define PSTATE_PAN_BIT 22
#define PSTATE_UAO_BIT 23
#define ACCESS_SHIFT 3

/* In the order of the kinds. Each takes the value in X0 and the address in X1, and goes to X3. */
function sandbox_accesses, 128
    .cfi_undefined x30
    ldr x0, [x1]
    br x3
    str x0, [x1]
    br x3
    br x1
    udf #0
    .inst 0xf8208020 /* swp x0, x0, [x1] */
    br x3
    ldtr x0, [x1]
    br x3
    sttr x0, [x1]
    br x3
    tbnz x23, #CURRENTEL_EL2_BIT, 1f
    at s1e1r, x1
    b 2f
1:  at s1e2r, x1
    /* The ISB orders the translation before its result. The DMBs are for A77 erratum 1508412. */
2:  isb
    dmb sy
    mrs x0, par_el1
    dmb sy
    br x3
.Luser_exit:
    svc #0
end_function sandbox_accesses

/*
 * Changes PAN and UAO from X25 to that value. A CPU that lacks one never has its bit set. They are
 * named by their encodings, because the assembler is limited to ARMv8.0.
 */
.macro set_pstate value
    eor x6, x25, \value
    mov x25, \value
    tbz x6, #PSTATE_PAN_BIT, 1f
    msr s3_0_c4_c2_3, x25
1:  tbz x6, #PSTATE_UAO_BIT, 2f
    msr s3_0_c4_c2_4, x25
2:
.endm

/*
 * Takes the sandbox's regime, the world's, the first step, the end of the steps, the user alias,
 * and the world's PAN bit, which each exception sets too.
 */
function arm_sandbox_enter
    .cfi_undefined x30
    stp x29, x30, [sp, #-80]!
    mov x29, sp
    stp x19, x20, [sp, #16]
    stp x21, x22, [sp, #32]
    stp x23, x24, [sp, #48]
    stp x25, x26, [sp, #64]
    mov x25, x5
    mov x26, x5
    mov x19, x2
    mov x20, x3
    mov x21, x4
    mov x22, x1
    mrs x23, currentel
    adrp x24, sandbox_accesses
    add x24, x24, :lo12:sandbox_accesses
    bl arm_switch_regime

.Lnext:
    cmp x19, x20
    b.hs .Lleave
    ldp x1, x0, [x19, #SANDBOX_STEP_ADDRESS]
    ldr w4, [x19, #SANDBOX_STEP_ACCESS]
    and x2, x4, #SANDBOX_KIND
    and x5, x4, #SANDBOX_PAN | SANDBOX_UAO
    tst x4, #SANDBOX_USER
    b.ne .Luser
    add x2, x24, x2, lsl #ACCESS_SHIFT
    adr x3, .Ldone
    set_pstate x5
    br x2
.Luser:
    add x2, x21, x2, lsl #ACCESS_SHIFT
    add x3, x21, #.Luser_exit - sandbox_accesses
    orr x5, x5, #SPSR_ALL_MASKED
    tbnz x23, #CURRENTEL_EL2_BIT, 1f
    msr spsr_el1, x5
    msr elr_el1, x2
    eret
1:  msr spsr_el2, x5
    msr elr_el2, x2
    eret

/* A handler never returns: it takes the next step. */
.Lexception:
    mov x25, x26
    tbnz x23, #CURRENTEL_EL2_BIT, 1f
    mrs x4, esr_el1
    mrs x5, far_el1
    mrs x6, elr_el1
    b 2f
1:  mrs x4, esr_el2
    mrs x5, far_el2
    mrs x6, elr_el2
2:  ubfx x7, x4, #26, #6
    cmp x7, #CLASS_SUPERVISOR_CALL
    b.eq .Ldone
    stp x4, x5, [x19, #SANDBOX_STEP_CODE]
    mov w4, #SANDBOX_FAULTED
    mov w5, #SANDBOX_ASTRAY
    cmp x6, x2
    ccmp x6, x1, #4, ne
    csel w4, w4, w5, eq
    b .Lrecord
.Ldone:
    str x0, [x19, #SANDBOX_STEP_VALUE]
    mov w4, #SANDBOX_DONE
.Lrecord:
    str w4, [x19, #SANDBOX_STEP_END]
    add x19, x19, #SANDBOX_STEP_BYTES
    b .Lnext

.Lleave:
    msr spsel, #0
    set_pstate x26
    mov x0, x22
    bl arm_switch_regime
    ldp x19, x20, [sp, #16]
    ldp x21, x22, [sp, #32]
    ldp x23, x24, [sp, #48]
    ldp x25, x26, [sp, #64]
    ldp x29, x30, [sp], #80
    ret
end_function arm_sandbox_enter

/* Everything is masked, so only synchronous exceptions come. */
function arm_sandbox_vectors, 2048
    .cfi_undefined x30
    .rept 16
    .balign 128
    b .Lexception
    .endr
end_function arm_sandbox_vectors
