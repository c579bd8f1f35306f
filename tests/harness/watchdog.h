/* Ends code that outlasts its time, with a report of where it stood. */
#pragma once

#include "arch/interrupt.h"

/*
 * For the boot CPU. The code under the innermost cpu_try() then ends with ERR_TIMEOUT. Until it is
 * stopped, the watchdog also makes room in the log for that code.
 */
void watchdog_start(uint64_t timeout_us);
void watchdog_stop(void);

/* Starts the timeout afresh, from the end of a wait of up to that long. */
void watchdog_postpone(uint64_t wait_us);

/* In a handler: whether this CPU was running a test, and at a place where it may be abandoned. */
bool watchdog_could_stop(void);

/*
 * Waits for the CPU until the test's deadline, as smp_wait() does. The watchdog does not interrupt
 * this wait, as its backtrace would say nothing. After ERR_BUSY the caller must end the test.
 */
MUST_CHECK enum error watchdog_wait_for(struct cpu *cpu);

/* Ends the work of another CPU in the same way. ERR_BUSY if it cannot be made to stop. */
MUST_CHECK enum error watchdog_stop_cpu(struct cpu *cpu, bool with_report);
