#include "arch/unwind/symbols.h"

#include "arch/image.h"

uintptr_t symbol_elf_address(uintptr_t pc)
{
    return pc - (uintptr_t)image_start;
}

struct symbol symbol_of(struct unwind_frame frame)
{
    /* A call that never returns can be its function's last instruction. */
    uintptr_t pc = frame.pc - (frame.source != UNWIND_INTERRUPTED);
    size_t low = 0;
    size_t high = image_symbol_count;

    if (pc < (uintptr_t)image_text_start || pc >= (uintptr_t)image_text_end)
        return (struct symbol){0};
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (image_symbols[middle].offset <= symbol_elf_address(pc))
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return (struct symbol){0};
    return (struct symbol){image_symbol_names + image_symbols[low - 1].name,
                           (uintptr_t)image_start + image_symbols[low - 1].offset};
}

struct unwind_scope unwind_scope_of(const struct cpu *cpu)
{
    return (struct unwind_scope){
        .stacks = cpu->stacks,
        .stack_count = CPU_STACK_COUNT,
        .code_start = (uintptr_t)image_text_start,
        .code_bytes = (uintptr_t)(image_text_end - image_text_start),
    };
}
