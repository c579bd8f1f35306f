/*
 * The fallback for a broken chain: stack words that point just after a call. They are guesses,
 * because calls that have long returned leave such words too.
 */
#pragma once

#include "arch/unwind/unwind.h"

/*
 * Reports guesses from the stack that this walk has not passed yet, innermost first, and goes on
 * through exception records to the stacks that they interrupted. It ends at the stack's first
 * record. An unprivileged stack is never scanned. Gives UNWIND_END or UNWIND_STOPPED.
 */
enum unwind_status unwind_scan(const struct unwind *unwind, unwind_consumer *consume,
                               void *context);
