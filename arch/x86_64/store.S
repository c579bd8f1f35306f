/* The 64-byte block store. In assembly, because a compiler would put loads between the stores. */
#include "arch/asm.inc"

function store_block
    mov 0(%rsi), %rax
    mov 8(%rsi), %rcx
    mov 16(%rsi), %rdx
    mov 24(%rsi), %r8
    mov 32(%rsi), %r9
    mov 40(%rsi), %r10
    mov 48(%rsi), %r11
    mov 56(%rsi), %rsi
    mov %rax, 0(%rdi)
    mov %rcx, 8(%rdi)
    mov %rdx, 16(%rdi)
    mov %r8, 24(%rdi)
    mov %r9, 32(%rdi)
    mov %r10, 40(%rdi)
    mov %r11, 48(%rdi)
    mov %rsi, 56(%rdi)
    ret
end_function store_block
