/* Inside arch/: the timers and the cycle counter behind arch/alarm.h. */
#pragma once

#include "arch/alarm.h"

/* For a CPU that enters Plumb's world, and for one that leaves it. */
void alarm_resume(struct cpu *cpu);
void alarm_suspend(struct cpu *cpu);

/* The handlers of the timer, the cycle counter and the NMI timer. */
void alarm_expired(const struct trap *trap);
void alarm_overflowed(const struct trap *trap);
enum error alarm_check_deadline(const struct trap *trap);

/* Each architecture provides the rest. */

/* Has this CPU call alarm_expired() once, at about that value of clock_ticks(). 0 cancels. */
void timer_set(uint64_t ticks);

/* Sets the timer and sleeps until any interrupt. Does nothing if interrupts are masked. */
void timer_sleep(uint64_t ticks);

/*
 * A second timer, for a CPU where cpu_irq_mask() holds off the first. It calls
 * alarm_check_deadline() on the boot CPU many times a second. Starting it again does no harm.
 * It starts only after nmi_timer_prove() has seen its NMI, which no other CPU may send meanwhile.
 * It stays off if firmware is using it, unless `may_keep` is set.
 */
bool nmi_timer_prove(bool may_keep, struct deadline deadline);
void nmi_timer_start(bool may_keep);
void nmi_timer_stop(void);

/* The running CPU's cycle counter. alarm_overflowed() is called `cycles` after pmu_set(). */
const char *pmu_unavailable(void);
void pmu_open(struct cpu *cpu);
uint32_t pmu_cycles(void);
void pmu_set(uint32_t cycles);
void pmu_close(struct cpu *cpu);
