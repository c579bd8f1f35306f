/* The sequences of arch/load.h. */
#include "arch/inline/asm.inc"

/* Loads a whole block before it stores any of it, so that a streaming buffer is used up at once. */
.macro copy_blocks load, store, width, registers:vararg
1:
    .set offset, 0
    .irp register, \registers
    \load offset(%rsi), %\register
    .set offset, offset + \width
    .endr
    .set offset, 0
    .irp register, \registers
    \store %\register, offset(%rdi)
    .set offset, offset + \width
    .endr
    add $64, %rsi
    add $64, %rdi
    sub $64, %rdx
    jnz 1b
.endm

function load_mov
1:  mov (%rsi), %rax
    mov %rax, (%rdi)
    add $8, %rsi
    add $8, %rdi
    sub $8, %rdx
    jnz 1b
    ret
end_function load_mov

function load_rep_movsb
    mov %rdx, %rcx
    rep movsb
    ret
end_function load_rep_movsb

function load_rep_movsq
    mov %rdx, %rcx
    shr $3, %rcx
    rep movsq
    ret
end_function load_rep_movsq

function load_sse2
    copy_blocks movdqa, movdqa, 16, xmm0, xmm1, xmm2, xmm3
    ret
end_function load_sse2

function load_avx
    copy_blocks vmovdqa, vmovdqa, 32, ymm0, ymm1
    /* Upper halves that are left in use slow down the SSE code around this. */
    vzeroupper
    ret
end_function load_avx

/* SSE code cannot name this register, so it needs no VZEROUPPER. */
function load_avx512
    copy_blocks vmovdqa64, vmovdqa64, 64, zmm16
    ret
end_function load_avx512

function load_stream16
    copy_blocks movntdqa, movdqa, 16, xmm0, xmm1, xmm2, xmm3
    ret
end_function load_stream16

function load_stream32
    copy_blocks vmovntdqa, vmovdqa, 32, ymm0, ymm1
    vzeroupper
    ret
end_function load_stream32

function load_stream64
    copy_blocks vmovntdqa, vmovdqa64, 64, zmm16
    ret
end_function load_stream64

function load_begin_stream
    movntdqa (%rdi), %xmm0
    ret
end_function load_begin_stream
