/* Two users of each CPU's timer: a deadline for the boot CPU, and a periodic tick on any. */
#pragma once

#include "arch/clock.h"
#include "arch/interrupt.h"

/*
 * From the deadline on, and until it is cleared, the boot CPU runs the handler again and again.
 * It does so under cpu_irq_mask() too, as far as the machine allows: see docs/crashes.md.
 */
void alarm_set_deadline(struct deadline deadline, interrupt_handler *handler);
void alarm_clear_deadline(void);

/* Whether it does so here. With a deadline set, this may wait a second or two to find out. */
bool alarm_pierces_mask(void);

/* On the running CPU. A period of 0 stops the tick. */
void alarm_set_tick(uint64_t period_ticks, interrupt_handler *handler);

/* The ticks that came due while this CPU could not take them, since alarm_set_tick(). */
uint64_t alarm_missed_ticks(void);
