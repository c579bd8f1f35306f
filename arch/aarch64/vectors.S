/* Exception entry: builds struct trap_frame, calls arm_trap(), and resumes from the frame. */
#include "arch/inline/asm.inc"
#include "arch/unwind/marks.h"

#define FRAME_PC 16
#define FRAME_FP 32
#define FRAME_X(n) (48 + 8 * (n))
#define FRAME_FP_STATUS FRAME_X(30)
#define FRAME_SIMD FRAME_X(32)
#define FRAME_BYTES (FRAME_SIMD + 32 * 16)

.macro general_pairs operation
    \operation x2, x3, [sp, #FRAME_X(2)]
    \operation x4, x5, [sp, #FRAME_X(4)]
    \operation x6, x7, [sp, #FRAME_X(6)]
    \operation x8, x9, [sp, #FRAME_X(8)]
    \operation x10, x11, [sp, #FRAME_X(10)]
    \operation x12, x13, [sp, #FRAME_X(12)]
    \operation x14, x15, [sp, #FRAME_X(14)]
    \operation x16, x17, [sp, #FRAME_X(16)]
    \operation x18, x19, [sp, #FRAME_X(18)]
    \operation x20, x21, [sp, #FRAME_X(20)]
    \operation x22, x23, [sp, #FRAME_X(22)]
    \operation x24, x25, [sp, #FRAME_X(24)]
    \operation x26, x27, [sp, #FRAME_X(26)]
    \operation x29, x30, [sp, #FRAME_FP]
.endm

/* Handlers and libc use these. */
.macro simd_registers operation
    add x2, sp, #FRAME_SIMD
    .irp group, v0.2d-v3.2d, v4.2d-v7.2d, v8.2d-v11.2d, v12.2d-v15.2d, \
        v16.2d-v19.2d, v20.2d-v23.2d, v24.2d-v27.2d, v28.2d-v31.2d
    \operation {\group}, [x2], #64
    .endr
.endm

function arm_vectors, 2048
    .cfi_undefined x30
    .rept 4
    .irp vector, 0, 1, 2, 3
    .balign 128
    sub sp, sp, #FRAME_BYTES
    stp x0, x1, [sp, #FRAME_X(0)]
    mov x1, #\vector
    b trap_entry
    .endr
    .endr
end_function arm_vectors

function trap_entry
    .cfi_undefined x30
    general_pairs stp
    simd_registers st1
    mrs x2, fpsr
    mrs x3, fpcr
    stp x2, x3, [sp, #FRAME_FP_STATUS]

    mrs x2, currentel
    tbnz x2, #3, 1f
    mrs x2, elr_el1
    mrs x3, spsr_el1
    b 2f
1:  mrs x2, elr_el2
    mrs x3, spsr_el2
2:  stp x28, x3, [sp, #FRAME_X(28)]
    /* Bit 0 of SPSR says which stack pointer the interrupted code was using. */
    mrs x4, sp_el0
    add x5, sp, #FRAME_BYTES
    tst x3, #1
    csel x4, x5, x4, ne
    stp x2, x4, [sp, #FRAME_PC]
    ldr x2, =UNWIND_MARK_TRAP
    stp xzr, x2, [sp]
    mov x29, sp

    mov x0, sp
    bl arm_trap

    msr daifset, #0xf
    ldp x2, x3, [sp, #FRAME_FP_STATUS]
    msr fpsr, x2
    msr fpcr, x3
    simd_registers ld1
    ldp x2, x1, [sp, #FRAME_PC]
    ldp x28, x3, [sp, #FRAME_X(28)]
    mrs x0, currentel
    tbnz x0, #3, 3f
    msr elr_el1, x2
    msr spsr_el1, x3
    b 4f
3:  msr elr_el2, x2
    msr spsr_el2, x3
4:  tbnz x3, #0, 5f
    msr sp_el0, x1
    add x1, sp, #FRAME_BYTES
5:  general_pairs ldp
    /* Everything is masked, so the frame is safe below the stack pointer. */
    mov x0, sp
    mov sp, x1
    ldp x0, x1, [x0, #FRAME_X(0)]
    eret
    .ltorg
end_function trap_entry
