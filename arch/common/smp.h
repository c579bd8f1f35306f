/* Inside arch/: starting and stopping CPUs without firmware's launcher. */
#pragma once

#include "arch/common/world.h"
#include "arch/smp.h"

/* Where a started CPU arrives. Returns after smp_stop(), or at once if the CPU came too late. */
void smp_enter(struct cpu *cpu);
bool smp_is_starting(const struct cpu *cpu);

/* Marks a starting CPU as failed. False if it has arrived after all. */
bool smp_fail_start(struct cpu *cpu, const char *why, int64_t code);

/* Each architecture provides the rest. */

/* Why Plumb cannot start the CPUs by itself, or NULL. */
const char *launch_unavailable(bool may_keep_cpus);
const char *launch_method(void);
bool launch_needs_interrupts(void);

/* Has each starting CPU call smp_enter() on these tables, or passes it to smp_fail_start(). */
void launch_cpus(const struct world_tables *tables);

/* Turns off or parks a CPU that has returned from smp_enter(). */
MUST_CHECK enum error launch_park(struct cpu *cpu, struct deadline deadline);

/* Stops a CPU that never arrived, and may refine work.failure. After an error it may yet arrive. */
MUST_CHECK enum error launch_cancel(struct cpu *cpu);

/* Sleeps while the word has this value, until launch_wake(). It may return early. */
void launch_idle(const atomic_uint *word, unsigned value);
MUST_CHECK enum error launch_wake(struct cpu *cpu);
