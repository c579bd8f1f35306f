#include "arch/unwind/hints.h"

struct unwind_hint unwind_hint_at(const uint32_t *table, size_t count, uintptr_t offset)
{
    uint32_t entry = UNWIND_HINT_FRAME;

    while (count > 0) {
        size_t half = count / 2;

        if (table[half] >> UNWIND_HINT_OFFSET_SHIFT <= offset) {
            entry = table[half];
            table += half + 1;
            count--;
        }
        count /= 2;
    }
    return (struct unwind_hint){
        bit_field(entry, UNWIND_HINT_WORDS_SHIFT - 1, 0),
        bit_field(entry, UNWIND_HINT_OFFSET_SHIFT - 1, UNWIND_HINT_WORDS_SHIFT) * sizeof(uintptr_t),
    };
}
