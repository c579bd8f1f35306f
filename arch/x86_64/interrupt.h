/* Inside arch/x86_64: what interrupts are taken for. */
#pragma once

#include "arch/trap.h"

/* False if the vector is not one of Plumb's interrupts. */
bool x86_handle_interrupt(const struct trap *trap);

/*
 * Unmasks interrupts and sleeps until one has come. STI takes effect one instruction late, so an
 * ordinary interrupt cannot slip in before the HLT. An NMI can, and the awaited interrupt may then
 * follow it, so x86_trap() skips the HLT whenever it would return there.
 */
void x86_halt(void);

#define X86_HALT_OFFSET 1 /* of the HLT in that function; it is one byte long */

/* Carries out the invalidations that other CPUs have asked for; or drops the whole TLB. */
void x86_serve_shootdown(struct cpu *cpu);
void x86_catch_up_tlb(struct cpu *cpu);

/* In an NMI on the boot CPU: whether the 8254 accounts for it. If so, the 8254 starts again. */
bool x86_pit_acknowledge(void);

/* Gives the APIC timer back to firmware, if timer_set() took it. */
void x86_timer_release(struct cpu *cpu);
