#include "arch/unwind/hints.h"

struct unwind_hint unwind_hint_at(const uint32_t *table, size_t count, uintptr_t offset)
{
    size_t low = 0;
    size_t high = count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (table[middle] >> UNWIND_HINT_OFFSET_SHIFT <= offset)
            low = middle + 1;
        else
            high = middle;
    }

    uint32_t entry = low ? table[low - 1] : UNWIND_HINT_FRAME;
    return (struct unwind_hint){
        bit_field(entry, UNWIND_HINT_WORDS_SHIFT - 1, 0),
        bit_field(entry, UNWIND_HINT_OFFSET_SHIFT - 1, UNWIND_HINT_WORDS_SHIFT) * sizeof(uintptr_t),
    };
}
