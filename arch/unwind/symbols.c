#include "arch/unwind/symbols.h"

#if defined(__x86_64__)
#define OWN_CALLS x86_calls
#else
#define OWN_CALLS arm_calls
#endif

uintptr_t symbol_elf_address(uintptr_t pc)
{
    return pc - (uintptr_t)image_start;
}

struct symbol symbol_of(struct unwind_frame frame)
{
    struct symbol_table table = {
        .symbols = image_symbols,
        .count = image_symbol_count,
        .names = image_symbol_names,
        .base = (uintptr_t)image_start,
        .code_end = (uintptr_t)image_text_end,
    };

    return symbol_find(&table, frame);
}

struct unwind_scope unwind_scope_of(const struct cpu *cpu)
{
    return (struct unwind_scope){
        .stacks = cpu->stacks,
        .stack_count = CPU_STACK_COUNT,
        .code_start = (uintptr_t)image_text_start,
        .code_bytes = (uintptr_t)(image_text_end - image_text_start),
        .hints = image_hints,
        .hint_count = image_hint_count,
        .calls = &OWN_CALLS,
        .user = cpu->user,
    };
}

void unwind_from_trap(struct unwind *unwind, const struct trap *trap)
{
    struct unwind_scope scope = unwind_scope_of(cpu_self());

    unwind_from_registers_at(unwind, &scope, trap->at, trap->unprivileged);
}

bool unwind_from_user_call(struct unwind *unwind, const struct trap *trap)
{
    if (!trap->unprivileged)
        return false;

    struct unwind_scope scope = unwind_scope_of(cpu_self());
    unwind_from_record(unwind, &scope, cpu_self()->user_call_fp);
    return true;
}
