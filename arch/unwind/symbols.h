/* The running image as the unwinder sees it: its code, and the names of its functions. */
#pragma once

#include "arch/unwind/symbol_table.h"

/* The function that a frame stands in. For a return address, that is the one with the call. */
struct symbol symbol_of(struct unwind_frame frame);

/* The address that plumb.elf has for this one. */
uintptr_t symbol_elf_address(uintptr_t pc);

/* The CPU's stacks, and the image's code. */
struct unwind_scope unwind_scope_of(const struct cpu *cpu);

/* Starts a walk whose first frame is the return address of the function that this stands in. */
static ALWAYS_INLINE void unwind_from_here(struct unwind *unwind)
{
    struct unwind_scope scope = unwind_scope_of(cpu_self());

    unwind_from_record(unwind, &scope, (uintptr_t)__builtin_frame_address(0));
}
