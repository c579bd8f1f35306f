/* Inside arch/: how exceptions reach portable code, and how that code recovers from them. */
#pragma once

#include "arch/trap.h"

/* The portable half of every exception. */
void trap_dispatch(const struct trap *trap);

/* Makes the return from this exception end the innermost cpu_try() with the error. */
void trap_abandon(const struct trap *trap, enum error error);

/* Makes the return from this exception end the innermost cpu_try() or cpu_probe() with OK. */
void trap_conclude(const struct trap *trap);

/* Each architecture provides the rest. */

/* Completes earlier accesses, so that a machine error from one is taken now if the bus allows. */
void trap_await_errors(void);

/* Saves the callee-saved registers, stores the stack pointer in *sp, calls, and returns OK. */
enum error recovery_call(cpu_function *function, void *argument, uintptr_t *sp);

/* Makes the recovery_call() that stored this stack pointer return the error. */
_Noreturn void recovery_resume(uintptr_t sp, enum error error);

/* Makes this exception return to recovery_resume(), in privileged mode. */
void trap_redirect(struct trap_frame *frame, uintptr_t sp, enum error error);
