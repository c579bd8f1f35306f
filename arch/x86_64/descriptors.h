/* Inside arch/x86_64: Plumb's GDT, TSS and IDT. */
#pragma once

#define SELECTOR_CODE 0x08
#define SELECTOR_DATA 0x10
#define SELECTOR_CODE32 0x18 /* in the trampoline's GDT */
#define SELECTOR_USER_CODE 0x23
#define SELECTOR_USER_DATA 0x2b
/*
 * The task register cannot be cleared, so firmware that had no TSS is left with this selector. It
 * would pass that on to the CPUs that it starts, unless the selector lies beyond its own GDT.
 */
#define SELECTOR_TSS 0x1f0

#define VECTOR_USER_EXIT 0x80
#define VECTOR_COUNT 256
#define VECTOR_STUB_BYTES 16
#define SANDBOX_VECTOR_EXIT 32 /* the last of the sandbox's own IDT */

/* The vectors for which the CPU pushes an error code: 8, 10 to 14, 17, 21, 29 and 30. */
#define HAS_ERROR_CODE 0x60227d00

#ifndef __ASSEMBLER__
#include "arch/cpu.h"

/* Flat, present, and already marked as accessed. */
#define DESCRIPTOR_CODE UINT64_C(0x00af9b000000ffff)
#define DESCRIPTOR_CODE32 UINT64_C(0x00cf9b000000ffff)
#define DESCRIPTOR_DATA UINT64_C(0x00cf93000000ffff)

#define GATE_INTERRUPT (UINT64_C(0x8e) << 40)
#define OPEN_TO_USER (UINT64_C(3) << 45)

/* A 32-bit interrupt gate, or the lower half of a 64-bit one, that stays on the current stack. */
static inline uint64_t x86_gate(uint64_t selector, uint64_t handler)
{
    return bit_field(handler, 15, 0) | selector << 16 | GATE_INTERRUPT |
           bit_field(handler, 31, 16) << 48;
}

void x86_load_descriptors(struct cpu *cpu);

/* The stack, and so the IST entry, that this vector switches to. */
unsigned x86_vector_stack(unsigned vector);

/* From switch.S and vectors.S. */
void x86_load_code_selector(uint64_t selector);
extern const char x86_vector_stubs[];
#endif
