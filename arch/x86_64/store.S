/* The sequences of arch/store.h. In assembly, because a compiler puts loads between the stores. */
#include "arch/inline/asm.inc"

.macro load_words
    .set offset, 0
    .irp register, rax, rcx, rdx, r8, r9, r10, r11, rsi
    mov offset(%rsi), %\register
    .set offset, offset + 8
    .endr
.endm

.macro store_words first, registers:vararg
    .set offset, \first
    .irp register, \registers
    mov %\register, offset(%rdi)
    .set offset, offset + 8
    .endr
.endm

.macro copy_words between=
    load_words
    store_words 0, rax, rcx, rdx, r8
    \between
    store_words 32, r9, r10, r11, rsi
.endm

.macro copy_sse store
    .irp n, 0, 1, 2, 3
    movdqu 16 * \n(%rsi), %xmm\n
    .endr
    .irp n, 0, 1, 2, 3
    \store %xmm\n, 16 * \n(%rdi)
    .endr
.endm

function store_loop
    .irp offset, 0, 8, 16, 24, 32, 40, 48, 56
    mov \offset(%rsi), %rax
    mov %rax, \offset(%rdi)
    .endr
    ret
end_function store_loop

function store_mov
    copy_words
    ret
end_function store_mov

function store_mov_split
    /* Drains the first half from the combining buffer before the second half enters it. */
    copy_words sfence
    ret
end_function store_mov_split

function store_rep_movsq
    mov $8, %ecx
    rep movsq
    ret
end_function store_rep_movsq

function store_sse2
    copy_sse movdqa
    ret
end_function store_sse2

function store_non_temporal
    copy_sse movntdq
    ret
end_function store_non_temporal

function store_avx
    vmovdqu (%rsi), %ymm0
    vmovdqu 32(%rsi), %ymm1
    vmovdqa %ymm0, (%rdi)
    vmovdqa %ymm1, 32(%rdi)
    /* Upper halves that are left in use slow down the SSE code around this. */
    vzeroupper
    ret
end_function store_avx

/* SSE code cannot name this register, so it needs no VZEROUPPER. */
function store_avx512
    vmovdqu64 (%rsi), %zmm16
    vmovdqa64 %zmm16, (%rdi)
    ret
end_function store_avx512

function store_movdir64b
    movdir64b (%rsi), %rdi
    ret
end_function store_movdir64b

function store_block
    cmpb $0, x86_block_is_direct(%rip)
    jne 1f
    copy_words
    ret
1:  movdir64b (%rsi), %rdi
    ret
end_function store_block
