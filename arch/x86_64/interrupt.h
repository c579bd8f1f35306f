/* Inside arch/x86_64: what interrupts are taken for. */
#pragma once

#include "arch/trap.h"

/* False if it is none of Plumb's own. */
bool x86_handle_interrupt(const struct trap *trap);

/* Carries out the invalidations that other CPUs have asked for; or drops the whole TLB. */
void x86_serve_shootdown(struct cpu *cpu);
void x86_catch_up_tlb(struct cpu *cpu);

/* In an NMI on the boot CPU: whether the 8254 accounts for it. If so, the 8254 starts again. */
bool x86_pit_acknowledge(void);

/* Gives the APIC timer back to firmware, if timer_set() took it. */
void x86_timer_release(struct cpu *cpu);
