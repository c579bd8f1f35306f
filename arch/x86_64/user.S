/* Down to ring 3, and the way back. arch/common/user.h describes these. */
#include "arch/inline/asm.inc"
#include "arch/x86_64/descriptors.h"

function user_enter
    /* Interrupts stay as they are. */
    pushfq
    .cfi_adjust_cfa_offset 8
    pop %rax
    .cfi_adjust_cfa_offset -8
    .irp word, $SELECTOR_USER_DATA, %rdx, %rax, $SELECTOR_USER_CODE, %rcx
    pushq \word
    .cfi_adjust_cfa_offset 8
    .endr
    iretq
end_function user_enter

function user_start
    .cfi_undefined rip
    xor %ebp, %ebp
    call *%rsi
    .globl user_exit
    .hidden user_exit
user_exit:
    int $VECTOR_USER_EXIT
    ud2
end_function user_start
