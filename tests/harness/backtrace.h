/* Backtraces. They only append to the log, so any handler may make them. */
#pragma once

#include "arch/unwind/unwind.h"

/*
 * Logs the frames of a walk, and why it ended unless that was cleanly. Guesses follow a broken
 * chain, or any with --unwind=scan. For use while a test runs.
 */
void crash_log_backtrace(struct unwind *unwind);
