/* Two users of each CPU's timer: a deadline for the boot CPU, and a periodic tick on any. */
#pragma once

#include "arch/clock.h"
#include "arch/interrupt.h"

/* If Plumb may keep firmware's timers, the deadline can use one that could not be restored. */
void alarm_configure(bool may_keep_timers);

/*
 * From the deadline on, and until it is cleared, the boot CPU runs the handler again and again.
 * It does so under cpu_irq_mask() too, as far as the machine allows: see docs/crashes.md.
 */
void alarm_set_deadline(struct deadline deadline, interrupt_handler *handler);
void alarm_clear_deadline(void);

enum alarm_reach {
    ALARM_NEVER,
    ALARM_UNMASKED, /* only while interrupts are open */
    ALARM_ALWAYS,   /* under cpu_irq_mask() too */
};

/*
 * When the deadline can fire here. The first call has each timer interrupt once, and waits two
 * seconds for one that does not. Make it on the boot CPU, alone, before the first deadline is set.
 */
enum alarm_reach alarm_prove(void);

enum tick_source {
    TICK_TIMER,
    TICK_PMU, /* cycles, so an idle CPU may get none */
};

/*
 * Has every CPU run the handler at about this rate, with jitter so that it cannot fall into step
 * with a loop. Call it on the boot CPU before smp_start(). Returns why it cannot, or NULL.
 */
const char *alarm_start_ticks(enum tick_source source, unsigned hz, interrupt_handler *handler);

/* Gives how many ticks of the timer came due while a CPU could not take them. */
uint64_t alarm_stop_ticks(void);
