/*
 * Inside arch/x86_64: the bridge to 32-bit mode, for changing the paging depth and for starting
 * CPUs. In low memory it has a trampoline page, a page for an IDT and a stack, and page tables of
 * both depths. These map only the two pages and the image's part of trampoline.S, so no other
 * tables need to make low memory executable.
 */
#pragma once

/* Offsets of the data in the trampoline page; bridge.c has the structure. */
#define BRIDGE_DATA 0x800
#define BRIDGE_GDTR (BRIDGE_DATA + 38)
#define BRIDGE_TO_START32 (BRIDGE_DATA + 48)
#define BRIDGE_TO_START64 (BRIDGE_DATA + 56)
#define BRIDGE_TO_FLIP32 (BRIDGE_DATA + 64)
#define BRIDGE_TO_FLIP64 (BRIDGE_DATA + 72)
#define BRIDGE_TO_STARTED (BRIDGE_DATA + 80)
#define BRIDGE_TO_FLIPPED (BRIDGE_DATA + 88)
#define BRIDGE_START_ROOT (BRIDGE_DATA + 96)
#define BRIDGE_START_LOW_ROOT (BRIDGE_DATA + 104)
#define BRIDGE_START_CR4 (BRIDGE_DATA + 108)
#define BRIDGE_IDTR (BRIDGE_DATA + 112)
#define BRIDGE_PARKED_IDTR (BRIDGE_DATA + 122)

/* In the next page. The IDT's unused first gate holds a flag for each exception that came. */
#define BRIDGE_IDT 0x1000
#define BRIDGE_SAW_NMI 0
#define BRIDGE_SAW_MACHINE_CHECK 1
#define BRIDGE_PARKING (BRIDGE_IDT + 4) /* how many CPUs are on their way to park */
#define BRIDGE_PARKED_STACK_TOP 0x1800
#define BRIDGE_STACK_TOP 0x2000

#ifndef __ASSEMBLER__
#include "arch/cpu.h"

/* The trampoline's address, or 0 if firmware had no memory below 4 GiB. */
paddr_t bridge_page(void);

/* Toggles CR4.LA57 and loads the root. An NMI or machine check meanwhile is taken at the end. */
void bridge_flip_depth(struct cpu *cpu, uint64_t root);

/* Sets the tables that a starting CPU ends up on. They have the running CPU's depth. */
void bridge_prepare_start(paddr_t root);

/*
 * Halts this CPU on the bridge's tables, which are never freed. It still takes SMIs there, and an
 * NMI or a machine check leaves it halted.
 */
void bridge_park(struct cpu *cpu);

/* Whether that CPU has parked since the last call that said so. */
bool bridge_take_parked(struct cpu *cpu);
#endif
