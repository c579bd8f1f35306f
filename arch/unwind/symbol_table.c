#include "arch/unwind/symbol_table.h"

#include <string.h>

static const char *name_of(const struct symbol_table *table, size_t index)
{
    const char *name = table->names + table->marks[index / IMAGE_SYMBOLS_PER_MARK];

    for (size_t i = 0; i < index % IMAGE_SYMBOLS_PER_MARK; i++)
        name += strlen(name) + 1;
    return name;
}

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

        if (table->offsets[middle] <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return (struct symbol){0};
    return (struct symbol){name_of(table, low - 1), table->base + table->offsets[low - 1]};
}
