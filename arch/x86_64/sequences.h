/* Inside arch/x86_64: the CPU state that the store sequences need. */
#pragma once

#include "arch/cpu.h"

/* Turns on the running CPU's wide vector registers; and puts back what firmware had. */
void x86_sequences_open(struct cpu *cpu);
void x86_sequences_close(struct cpu *cpu);
