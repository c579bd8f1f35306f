/* Exception entry: builds struct trap_frame, calls x86_trap(), and resumes from the frame. */
#include "arch/inline/asm.inc"
#include "arch/unwind/marks.h"
#include "arch/x86_64/descriptors.h"

#define GENERAL_BYTES (15 * 8)
#define SAVED_RIP (GENERAL_BYTES + 16)
#define SAVED_RSP (GENERAL_BYTES + 40)

function x86_vector_stubs
    .cfi_undefined rip
    .set vector, 0
    .rept VECTOR_COUNT
    .balign VECTOR_STUB_BYTES
    .if vector >= 32 || ((HAS_ERROR_CODE >> (vector & 31)) & 1) == 0
    push $0
    .endif
    push $vector
    jmp trap_entry
    .set vector, vector + 1
    .endr
end_function x86_vector_stubs

function trap_entry
    .cfi_undefined rip
    .irp register, r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax
    push %\register
    .endr

    /* struct unwind_trap_record, last field first. */
    mov %rsp, %rbx
    push $0
    push %rbp
    push SAVED_RSP(%rbx)
    push SAVED_RIP(%rbx)
    push $UNWIND_MARK_TRAP
    push $0
    mov %rsp, %rbp

    /* Handlers and libc use SSE. Those instructions leave wider vector state alone. */
    sub $512, %rsp
    fxsave64 (%rsp)
    cld
    mov %rbp, %rdi
    call x86_trap
    fxrstor64 (%rsp)

    mov %rbx, %rsp
    .irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
    pop %\register
    .endr
    add $16, %rsp
    iretq
end_function trap_entry
