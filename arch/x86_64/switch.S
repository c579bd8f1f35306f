/* Changing stacks and code segments. See arch/common/world.h and arch/common/trap.h. */
#include "arch/inline/asm.inc"
#include "arch/unwind/marks.h"

.macro push_frame
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register rbp
.endm

function call_on_stack
    .cfi_undefined rip
    push %rbp
    push %rbx
    push %rbx
    mov %rsp, %rbx
    mov %rsp, (%rcx)
    test %rdx, %rdx
    cmovnz %rdx, %rsp
    push $UNWIND_MARK_END
    push $0
    mov %rsp, %rbp
    mov %rdi, %rax
    mov %rsi, %rdi
    call *%rax
    /* A mark that stayed behind would end a later scan early. */
    movq $0, 8(%rsp)
    mov %rbx, %rsp
    pop %rbx
    pop %rbx
    pop %rbp
    ret
end_function call_on_stack

function recovery_call
    push_frame
    /* The last is pushed twice to keep the stack aligned. */
    .irp register, rbx, r12, r13, r14, r15, r15
    push %\register
    .endr
    mov %rsp, (%rdx)
    mov %rdi, %rax
    mov %rsi, %rdi
    call *%rax
    xor %eax, %eax
.Lrecovered:
    .irp register, r15, r15, r14, r13, r12, rbx, rbp
    pop %\register
    .endr
    .cfi_def_cfa rsp, 8
    ret
end_function recovery_call

function recovery_resume
    .cfi_undefined rip
    mov %rdi, %rsp
    lea 48(%rsp), %rbp
    mov %esi, %eax
    jmp .Lrecovered
end_function recovery_resume

/* A far return to the caller, in the new segment. */
function x86_load_code_selector
    .cfi_undefined rip
    pop %rax
    push %rdi
    push %rax
    lretq
end_function x86_load_code_selector
