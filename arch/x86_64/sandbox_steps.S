/* The part of arch/sandbox.h that runs under the sandbox's tables and vectors. */
#include "arch/inline/asm.inc"
#include "arch/sandbox.h"
#include "arch/x86_64/descriptors.h"

/* struct regime, in sandbox.c. */
#define REGIME_CR3 0
#define REGIME_CR0 8
#define REGIME_CR4 16
#define REGIME_EFER 24
#define REGIME_PAT 32
#define REGIME_PKRU 40
#define REGIME_PKRS 48
#define REGIME_KEYS 56
#define REGIME_IDTR 64

#define CR4_PKE 0x400000
#define CR4_PKS 0x1000000
#define MSR_PAT 0x277
#define MSR_PKRS 0x6e1
#define MSR_EFER 0xc0000080
#define RFLAGS_ALWAYS_SET 2

#define NMI 2
#define MACHINE_CHECK 18
#define ACCESS_SHIFT 4

.macro load_msr number, source
    mov $\number, %ecx
    mov \source, %eax
    mov 4 + \source, %edx
    wrmsr
.endm

.macro load_controls regime
    testl $CR4_PKE, REGIME_KEYS(\regime)
    jz 1f
    /* WRPKRU is undefined while keys are off. */
    mov %cr4, %rax
    or $CR4_PKE, %rax
    mov %rax, %cr4
    mov REGIME_PKRU(\regime), %eax
    xor %ecx, %ecx
    xor %edx, %edx
    wrpkru
1:  testl $CR4_PKS, REGIME_KEYS(\regime)
    jz 2f
    load_msr MSR_PKRS, REGIME_PKRS(\regime)
2:  load_msr MSR_PAT, REGIME_PAT(\regime)
    load_msr MSR_EFER, REGIME_EFER(\regime)
    mov REGIME_CR0(\regime), %rax
    mov %rax, %cr0
    mov REGIME_CR4(\regime), %rax
    mov %rax, %cr4
    /* Last, as it also drops all that was cached under the old controls. */
    mov REGIME_CR3(\regime), %rax
    mov %rax, %cr3
.endm

/* In the order of the kinds. Each takes the address in RDI and the value in RAX, and goes to R8. */
function sandbox_accesses, 128
    .cfi_undefined rip
    mov (%rdi), %rax
    jmp *%r8
    .balign 1 << ACCESS_SHIFT
    mov %rax, (%rdi)
    jmp *%r8
    .balign 1 << ACCESS_SHIFT
    jmp *%rdi
    .balign 1 << ACCESS_SHIFT
    xchg %rax, (%rdi)
    jmp *%r8
.Luser_exit:
    int $SANDBOX_VECTOR_EXIT
end_function sandbox_accesses

/*
 * Takes the sandbox's regime, the world's, the first step, the end of the steps, and the user
 * alias. Returns a bit for each vector that cut the list short.
 */
function x86_sandbox_enter
    .cfi_undefined rip
    push %rbp
    mov %rsp, %rbp
    .irp register, rbx, r12, r13, r14, r15
    push %\register
    .endr
    mov %rsi, %r12
    mov %rdx, %rbx
    mov %rcx, %r13
    mov %r8, %r14
    mov %rsp, %r15
    xor %r10d, %r10d
    lidt REGIME_IDTR(%rdi)
    /* The world's entries may be malformed under the new controls, so they go first. */
    mov REGIME_CR3(%rdi), %rax
    mov %rax, %cr3
    load_controls %rdi

.Lnext:
    cmp %r13, %rbx
    jae .Lleave
    mov SANDBOX_STEP_ADDRESS(%rbx), %rdi
    mov SANDBOX_STEP_VALUE(%rbx), %rax
    mov SANDBOX_STEP_ACCESS(%rbx), %edx
    mov %edx, %esi
    and $SANDBOX_KIND, %esi
    shl $ACCESS_SHIFT, %esi
    mov %edx, %ecx
    and $SANDBOX_AC, %ecx
    or $RFLAGS_ALWAYS_SET, %ecx
    test $SANDBOX_USER, %dl
    jnz .Luser
    lea sandbox_accesses(%rip), %r8
    add %r8, %rsi
    lea .Ldone(%rip), %r8
    push %rcx
    popfq
    jmp *%rsi
.Luser:
    add %r14, %rsi
    lea .Luser_exit - sandbox_accesses(%r14), %r8
    .irp word, $SELECTOR_USER_DATA, $0, %rcx, $SELECTOR_USER_CODE, %rsi
    pushq \word
    .endr
    iretq

.Ldone:
    mov %rax, SANDBOX_STEP_VALUE(%rbx)
    movl $SANDBOX_DONE, SANDBOX_STEP_END(%rbx)
.Lrecorded:
    mov %r15, %rsp
    add $SANDBOX_STEP_BYTES, %rbx
    jmp .Lnext

/* The vector is in ECX. A handler never returns: it drops its frame and takes the next step. */
.Lexception:
    pop %rax
    mov %eax, SANDBOX_STEP_CODE(%rbx)
    mov %ecx, SANDBOX_STEP_CODE + 4(%rbx)
    mov %cr2, %rax
    mov %rax, SANDBOX_STEP_FAULT_ADDRESS(%rbx)
    movl $SANDBOX_FAULTED, SANDBOX_STEP_END(%rbx)
    pop %rax
    cmp %rax, %rsi
    je .Lrecorded
    cmp %rax, %rdi
    je .Lrecorded
    movl $SANDBOX_ASTRAY, SANDBOX_STEP_END(%rbx)
    jmp .Lrecorded

/* An NMI or a machine check comes here from anywhere, even from within this sequence. */
.Lleave:
    mov %r15, %rsp
    mov $SELECTOR_DATA, %eax
    mov %eax, %ss
    pushq $RFLAGS_ALWAYS_SET
    popfq
    load_controls %r12
    lidt REGIME_IDTR(%r12)
    /* No IRET has run since, so further NMIs stay blocked until the world's handler ends. */
    .irp vector, NMI, MACHINE_CHECK
    test $1 << \vector, %r10d
    jz 1f
    int $\vector
1:
    .endr
    mov %r10d, %eax
    .irp register, r15, r14, r13, r12, rbx, rbp
    pop %\register
    .endr
    ret
end_function x86_sandbox_enter

function x86_sandbox_vectors
    .cfi_undefined rip
    .set vector, 0
    .rept SANDBOX_VECTOR_EXIT
    .if vector == NMI || vector == MACHINE_CHECK
    or $1 << vector, %r10d
    jmp .Lleave
    .else
    .if ((HAS_ERROR_CODE >> vector) & 1) == 0
    push $0
    .endif
    mov $vector, %ecx
    jmp .Lexception
    .endif
    .balign VECTOR_STUB_BYTES
    .set vector, vector + 1
    .endr
    jmp .Ldone
end_function x86_sandbox_vectors
