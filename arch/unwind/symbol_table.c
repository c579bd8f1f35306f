#include "arch/unwind/symbol_table.h"

struct symbol symbol_find(const struct symbol_table *table, struct unwind_frame frame)
{
    /* A call that never returns can be its function's last instruction. */
    uintptr_t offset = frame.pc - (frame.source != UNWIND_INTERRUPTED) - table->base;
    size_t low = 0;
    size_t high = table->count;

    if (offset >= table->code_end - table->base)
        return (struct symbol){0};
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (table->symbols[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return (struct symbol){0};

    const struct image_symbol *found = &table->symbols[low - 1];
    return (struct symbol){&table->names[found->name], table->base + found->offset};
}
