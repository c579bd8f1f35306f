/* The PE entry point. Firmware passes the image handle in x0 and the system table in x1. */

    .section .text._start, "ax"
    .balign 4
    .globl _start
    .type _start, %function
_start:
    .cfi_startproc
    .cfi_undefined x30
    /* For the audit of firmware: struct arm_entry. */
    adrp x2, arm_entry
    add x2, x2, :lo12:arm_entry
    mrs x3, daif
    mrs x4, isr_el1
    mov x5, sp
    stp x3, x4, [x2]
    str x5, [x2, #16]

    stp x29, x30, [sp, #-32]!
    stp x0, x1, [sp, #16]
    /* A null frame pointer ends every backtrace here, whatever firmware keeps in x29. */
    mov x29, xzr

    adrp x0, image_start
    add x0, x0, :lo12:image_start
    adrp x1, _DYNAMIC
    add x1, x1, :lo12:_DYNAMIC
    bl _relocate
    cbnz x0, 1f

    ldp x0, x1, [sp, #16]
    bl efi_main

1:  ldp x29, x30, [sp], #32
    ret
    .cfi_endproc
    .size _start, . - _start
