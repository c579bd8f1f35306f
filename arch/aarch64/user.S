/* Down to EL0, and the way back. arch/common/user.h describes these. */
#include "arch/inline/asm.inc"

function user_enter
    /* EL0, with interrupts as they are. None may come while the return registers are loaded. */
    mrs x4, daif
    msr daifset, #0xf
    .cfi_undefined x30
    mov sp, x2
    mrs x5, currentel
    tbnz x5, #3, 1f
    msr spsr_el1, x4
    msr elr_el1, x3
    eret
1:  msr spsr_el2, x4
    msr elr_el2, x3
    eret
end_function user_enter

function user_start
    .cfi_undefined x30
    mov x29, xzr
    blr x1
    .globl user_exit
    .hidden user_exit
user_exit:
    svc #0
    udf #0
end_function user_start
