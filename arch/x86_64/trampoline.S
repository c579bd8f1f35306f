/* Both ends of the bridge that bridge.h describes. Only interrupts use a stack on it. */
#include "arch/inline/asm.inc"
#include "arch/inline/offsets.h"
#include "arch/x86_64/bridge.h"
#include "arch/x86_64/descriptors.h"

#define CR0_PROTECTED 0x33 /* PE, MP, ET and NE; caches on */
#define CR0_PAGING_BIT 31
#define CR4_LA57_BIT 12
#define MSR_MCG_STATUS 0x17a
#define MSR_EFER 0xc0000080
#define EFER_LME_NXE 0x900

.macro label name
    .globl \name
    .hidden \name
\name:
.endm

.macro change_control_bit operation, bit, register
    mov %\register, %eax
    \operation $\bit, %eax
    mov %eax, %\register
.endm

/* Handlers that only set a flag. In 64-bit mode ebx may be restored already, so those use SIDT. */
.macro note32 name, flag
label \name
    movb $1, BRIDGE_IDT + \flag(%ebx)
    iret
.endm

.macro note64 name, flag
label \name
    push %rax
    sub $16, %rsp
    sidt 6(%rsp)
    pop %rax
    pop %rax
    movb $1, \flag(%rax)
    pop %rax
    iretq
.endm

/* Copied to the trampoline page, whose address is kept in ebx. */
    .section .rodata.x86_trampoline, "a"
    .code16
label x86_trampoline
    cli
    cld
    mov %cs, %ax
    mov %ax, %ds
    movzwl %ax, %ebx
    shl $4, %ebx
    lgdtl BRIDGE_GDTR
    mov $CR0_PROTECTED, %eax
    mov %eax, %cr0
    ljmpl *BRIDGE_TO_START32

    .code32
label x86_start32
    mov $SELECTOR_DATA, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
    mov $MSR_EFER, %ecx
    rdmsr
    or $EFER_LME_NXE, %eax
    wrmsr
    mov BRIDGE_START_CR4(%ebx), %eax
    mov %eax, %cr4
    mov BRIDGE_START_LOW_ROOT(%ebx), %eax
    mov %eax, %cr3
    change_control_bit bts, CR0_PAGING_BIT, cr0
    ljmp *BRIDGE_TO_START64(%ebx)

/* The depth can change only with paging off. */
label x86_flip32
    change_control_bit btr, CR0_PAGING_BIT, cr0
    change_control_bit btc, CR4_LA57_BIT, cr4
    mov %ebp, %cr3
    change_control_bit bts, CR0_PAGING_BIT, cr0
    ljmp *BRIDGE_TO_FLIP64(%ebx)

note32 x86_note_nmi32, BRIDGE_SAW_NMI
note32 x86_note_check32, BRIDGE_SAW_MACHINE_CHECK

    .code64
label x86_start64
    mov %ebx, %ebx
    mov BRIDGE_START_ROOT(%rbx), %rax
    jmp *BRIDGE_TO_STARTED(%rbx)

label x86_flip64
    mov %esp, %esp
    mov %ebx, %ebx
    jmp *BRIDGE_TO_FLIPPED(%rbx)
label x86_trampoline_end

/*
 * The part in the image, aligned to lie in one page. Only the low halves of the first eight
 * registers survive 32-bit mode, so the root crosses in esi:edi and the stack pointer in edx:ecx.
 */
function x86_flip, 512
    .cfi_undefined rip
    .irp register, rbx, rbp, r12, r13, r14, r15
    push %\register
    .endr
    mov %rsi, %rbx
    mov %ecx, %ebp
    mov %rdx, %rax
    mov %rdi, %rsi
    shr $32, %rsi
    mov %rsp, %rcx
    mov %rsp, %rdx
    shr $32, %rdx
    /* The stack, IDT and GDT come first, as both sets of tables map them and an NMI may come. */
    lea BRIDGE_STACK_TOP(%rbx), %rsp
    lidt BRIDGE_IDTR(%rbx)
    lgdt BRIDGE_GDTR(%rbx)
    mov %rax, %cr3
    /* DS and SS are null after a visit to ring 3, which only 64-bit mode allows. */
    mov $SELECTOR_DATA, %eax
    mov %eax, %ds
    mov %eax, %ss
    ljmp *BRIDGE_TO_FLIP32(%rbx)

label x86_flipped
    mov %edi, %edi
    shl $32, %rsi
    or %rsi, %rdi
    mov %rdi, %cr3
    mov %ecx, %ecx
    shl $32, %rdx
    lea (%rdx, %rcx), %rsp
    .irp register, r15, r14, r13, r12, rbp, rbx
    pop %\register
    .endr
    ret

note64 x86_note_nmi64, BRIDGE_SAW_NMI
note64 x86_note_check64, BRIDGE_SAW_MACHINE_CHECK

/* Parked CPUs share a stack, as no handler returns. That also leaves further NMIs blocked. */
    .type x86_park, @function
label x86_park
    cli
    mov %rdi, %cr3
    lea BRIDGE_PARKED_STACK_TOP(%rsi), %rsp
    lgdt BRIDGE_GDTR(%rsi)
    lidt BRIDGE_PARKED_IDTR(%rsi)
    mov %cr4, %rax
    or %rdx, %rax
    mov %rax, %cr4
    lock decl BRIDGE_PARKING(%rsi)
    jmp x86_parked

/* A second machine check would shut the CPU down if this one still counted as in progress. */
label x86_parked_check
    mov $MSR_MCG_STATUS, %ecx
    xor %eax, %eax
    xor %edx, %edx
    wrmsr
label x86_parked
    lea BRIDGE_PARKED_STACK_TOP(%rsi), %rsp
    hlt
    jmp x86_parked

/* Each CPU finds its own stack by its APIC ID, so they may start together or late. */
label x86_started
    mov %rax, %cr3
    fninit
    xor %eax, %eax
    cpuid
    cmp $0xb, %eax
    jb 1f
    mov $0xb, %eax
    xor %ecx, %ecx
    cpuid
    test %ebx, %ebx
    jnz 2f
1:  mov $1, %eax
    cpuid
    mov %ebx, %edx
    shr $24, %edx
2:  mov cpus(%rip), %rdi
3:  mov CPU_OFFSET_NEXT(%rdi), %rdi
    test %rdi, %rdi
    jz 4f
    cmp %rdx, CPU_OFFSET_ID(%rdi)
    jne 3b
    mov CPU_OFFSET_START_SP(%rdi), %rsp
    xor %ebp, %ebp
    call x86_cpu_started
4:  hlt
    jmp 4b
end_function x86_flip
