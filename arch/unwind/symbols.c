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
        .offsets = image_symbols,
        .count = image_symbol_count,
        .names = image_symbol_names,
        .marks = image_symbol_marks,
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
