/* Crash reports and backtraces. They only append to the log, so any handler may make them. */
#pragma once

#include "arch/trap.h"

/* Fails the running test, with the cause, the registers and the backtrace. */
void crash_report(const struct trap *trap);

/* Logs the frames of a walk, and why it ended unless that was cleanly. */
void crash_log_backtrace(struct unwind *unwind);
