/* Running the image's own functions at ring 3 or EL0. */
#pragma once

#include "arch/trap.h"

/* It runs at an alias, so it can reach other functions but none of the image's data. */
typedef uint64_t user_function(void *argument);

/* Reads unprivileged memory. False where a plain read would fault. */
typedef bool unwind_reader(uintptr_t address, void *out, size_t bytes);

/* Where those functions run, and how the unwinder may read their stack, which it cannot trust. */
struct unwind_user {
    struct stack stack;
    uintptr_t alias_start;  /* where the image's text is mapped for them */
    uintptr_t exit_address; /* where the outermost function returns to, in the alias */
    unwind_reader *read;    /* the only way to the stack, and asked for nothing outside it */
    size_t max_depth;       /* in frames, including the interrupted instruction */
};

/* Why this CPU has no unprivileged mode under Plumb's tables, or NULL. */
const char *user_unavailable(void);

/* Whether privileged code is kept from unprivileged pages: SMEP or PXN, and SMAP or PAN. */
bool user_execution_is_prevented(void);
bool user_access_is_prevented(void);

/* Describes a stack and an alias of the image's text, which the caller has mapped for them. */
struct unwind_user user_describe(struct stack stack, vaddr_t text_alias, unwind_reader *read);

/* Calls the function without privilege, under cpu_try(), or cpu_probe() if `expected` is given. */
MUST_CHECK enum error user_call(const struct unwind_user *user, user_function *function,
                                void *argument, uint64_t *result, struct fault *expected);

/* Reads a word past SMAP or PAN, or gives false where that faults. Safe in a handler. */
bool user_read64(vaddr_t address, uint64_t *value);
