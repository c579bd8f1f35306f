/* Running the image's own functions at ring 3 or EL0, and unwinding from there. */
#pragma once

#include "arch/trap.h"

/* It runs at an alias, so it can reach other functions but none of the image's data. */
typedef uint64_t user_function(void *argument);

/* Why this CPU has no unprivileged mode under Plumb's tables, or NULL. */
const char *user_unavailable(void);

/* Whether privileged code is kept from unprivileged pages: SMEP or PXN, and SMAP or PAN. */
bool user_execution_is_prevented(void);
bool user_access_is_prevented(void);

/* Describes a stack and an alias of the image's text, which the caller has mapped for them. */
struct unwind_user user_describe(struct stack stack, vaddr_t text_alias, unwind_reader *read);

/* Gives what cpu_try() would; or with `expected`, what cpu_probe() would. */
MUST_CHECK enum error user_call(const struct unwind_user *user, user_function *function,
                                void *argument, uint64_t *result, struct fault *expected);

/* Reads a word past SMAP or PAN, or gives false where that faults. Safe in a handler. */
bool user_read64(vaddr_t address, uint64_t *value);

/* Starts a walk at the instruction that the exception struck, in either mode. */
void unwind_from_trap(struct unwind *unwind, const struct trap *trap);

/* If it struck unprivileged code, starts a walk of the privileged calls that led to that. */
bool unwind_from_user_call(struct unwind *unwind, const struct trap *trap);
