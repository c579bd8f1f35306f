/* Plumb's own interrupts. Firmware's are held off while its world runs. */
#pragma once

#include "arch/trap.h"

/*
 * May run in the middle of anything, so it takes no lock. OK resumes the interrupted code. Any
 * other result goes to that code's cpu_try(), if trap_can_abandon().
 */
typedef enum error interrupt_handler(const struct trap *trap);

/* Why this CPU has no interrupts, or NULL. */
const char *interrupt_unavailable(void);

/*
 * Has a CPU, this one too, run the handler, which may be NULL. It replaces one that has not run
 * yet. ERR_NOT_FOUND if that CPU is outside Plumb's world or has no interrupts.
 */
MUST_CHECK enum error interrupt_send(struct cpu *cpu, enum cpu_signal signal,
                                     interrupt_handler *handler);

bool interrupt_can_reach(const struct cpu *cpu);

/* The registers that must be mapped as device memory, one by one. False past the last. */
bool interrupt_registers(size_t index, struct phys_range *range);

/* For when they cannot be mapped. */
void interrupt_set_unavailable(const char *why);
