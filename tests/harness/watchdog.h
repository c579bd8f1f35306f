/* Ends code that outlasts its time, with a report of where it stood. */
#pragma once

#include "arch/clock.h"
#include "arch/interrupt.h"

/* For the boot CPU. The code under the innermost cpu_try() then ends with ERR_TIMEOUT. */
void watchdog_start(uint64_t timeout_us);
void watchdog_stop(void);

/* Whether the time ran out since the last start, and when it does. */
bool watchdog_has_fired(void);
struct deadline watchdog_deadline(void);

/* Ends the work of another CPU in the same way. ERR_BUSY if it cannot be made to stop. */
MUST_CHECK enum error watchdog_stop_cpu(struct cpu *cpu, bool with_report);
