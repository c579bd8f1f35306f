/* Plumb's own interrupts. Firmware's are held off while its world runs. */
#pragma once

#include "arch/trap.h"

/*
 * A handler may interrupt anything, so it takes no lock. OK resumes the interrupted code. An error
 * ends that code's cpu_try() with the error, if trap_can_abandon().
 */
typedef enum error interrupt_handler(const struct trap *trap);

/* Why this CPU has no interrupts, or NULL. */
const char *interrupt_unavailable(void);

/*
 * Has a CPU, which may be this one, run the handler. That replaces a handler that has not run yet.
 * NULL only wakes the CPU. ERR_NOT_FOUND if it is outside Plumb's world or has no interrupts.
 */
MUST_CHECK enum error interrupt_send(struct cpu *cpu, enum cpu_signal signal,
                                     interrupt_handler *handler);

bool interrupt_can_reach(const struct cpu *cpu);

/* The registers that must be mapped as device memory, one by one. False past the last. */
bool interrupt_registers(size_t index, struct phys_range *range);

/* Makes every CPU run without interrupts, for when those registers cannot be mapped. */
void interrupt_set_unavailable(const char *why);
