/* Inside arch/: the interrupt controller, and the portable code above it. */
#pragma once

#include "arch/interrupt.h"

/* Sets up this CPU's interrupts and leaves them masked. False if interrupt_unavailable(). */
bool interrupt_open(struct cpu *cpu);

/* Takes the signals that are still on their way, then closes the controller. */
void interrupt_close(struct cpu *cpu);

/* Calls the handler. If it returns an error, abandons the interrupted code where possible. */
void interrupt_run(interrupt_handler *handler, const struct trap *trap);

/* Runs the signal's handler. False if the signal had not been raised. */
bool interrupt_receive(enum cpu_signal signal, const struct trap *trap);

/* Each architecture provides the rest. */

/* Masks firmware's interrupts and sets up Plumb's. Returns why it cannot, or NULL. */
const char *controller_open(struct cpu *cpu);
void controller_unmask(struct cpu *cpu);
/* Masks Plumb's interrupts and restores firmware's settings. */
void controller_close(struct cpu *cpu);
MUST_CHECK enum error controller_send(struct cpu *cpu, enum cpu_signal signal);
