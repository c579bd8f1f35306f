/* The running image as the unwinder sees it: its code, and the names of its functions. */
#pragma once

#include "arch/unwind/symbol_table.h"

/* The function that holds the frame's instruction, or the call before its return address. */
struct symbol symbol_of(struct unwind_frame frame);

/* The address that plumb.elf has for this one. */
uintptr_t symbol_elf_address(uintptr_t pc);

/* The CPU's stacks, and the image's code. */
struct unwind_scope unwind_scope_of(const struct cpu *cpu);

/* Starts a walk at the interrupted instruction, which may be unprivileged. */
void unwind_from_trap(struct unwind *unwind, const struct trap *trap);

/* Starts a walk at the user_call() that led to the exception. False if there was none. */
bool unwind_from_user_call(struct unwind *unwind, const struct trap *trap);

/* Starts a walk whose first frame is the calling function's return address. */
static ALWAYS_INLINE void unwind_from_here(struct unwind *unwind)
{
    struct unwind_scope scope = unwind_scope_of(cpu_self());

    unwind_from_record(unwind, &scope, (uintptr_t)__builtin_frame_address(0));
}
