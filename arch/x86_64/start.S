/*
 * The PE entry point. Firmware calls it in Microsoft's convention, with the image handle in rcx and
 * the system table in rdx, and expects rdi, rsi and xmm6-15 back, which System V code may destroy
 * (UEFI 2.10, 2.3.4.2).
 */

#define SAVED_XMM_BYTES (10 * 16)

#define CR0_EM_TS 0xc
#define CR4_OSFXSR_OSXMMEXCPT 0x600

    .section .text._start, "ax"
    .globl _start
    .type _start, @function
_start:
    .cfi_startproc
    .cfi_undefined rip
    /* For the audit of firmware: struct x86_entry. */
    pushfq
    popq x86_entry(%rip)
    cld
    mov %cr0, %rax
    mov %rax, x86_entry + 8(%rip)
    mov %rsp, x86_entry + 16(%rip)

    /* UEFI promises SSE, but U-Boot 2023.01 leaves it off. Firmware gets its own setting back. */
    push %rax
    and $~CR0_EM_TS, %rax
    mov %rax, %cr0
    mov %cr4, %rax
    push %rax
    or $CR4_OSFXSR_OSXMMEXCPT, %rax
    mov %rax, %cr4
    stmxcsr x86_entry + 24(%rip)
    fnstcw x86_entry + 28(%rip)

    push %rbp
    push %rdi
    push %rsi
    push %rcx
    push %rdx
    sub $SAVED_XMM_BYTES, %rsp
    .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups %xmm\n, (\n - 6) * 16(%rsp)
    .endr
    /* A null frame pointer ends every backtrace here, whatever firmware keeps in rbp. */
    xor %ebp, %ebp

    lea image_start(%rip), %rdi
    lea _DYNAMIC(%rip), %rsi
    call _relocate
    test %rax, %rax
    jnz 1f

    mov SAVED_XMM_BYTES + 8(%rsp), %rdi
    mov SAVED_XMM_BYTES(%rsp), %rsi
    call efi_main

1:  .irp n, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups (\n - 6) * 16(%rsp), %xmm\n
    .endr
    add $SAVED_XMM_BYTES + 16, %rsp
    pop %rsi
    pop %rdi
    pop %rbp
    pop %rcx
    or $~CR4_OSFXSR_OSXMMEXCPT, %rcx
    mov %cr4, %rdx
    and %rcx, %rdx
    mov %rdx, %cr4
    pop %rcx
    mov %rcx, %cr0
    ret
    .cfi_endproc
    .size _start, . - _start
