/* Crash reports. They only append to the log, so any handler may make them. */
#pragma once

#include "arch/trap.h"
#include "tests/harness/backtrace.h"

/* Fails the running test, with the cause, the registers and the backtrace. */
void crash_report(const struct trap *trap);

/* The same without a cause, for a CPU that was interrupted. */
void crash_log_state(const struct trap *trap);

/* Logs only the backtrace. For unprivileged code, that of its privileged caller follows. */
void crash_log_chains(const struct trap *trap);
