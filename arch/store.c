#include "arch/store.h"

size_t store_list_available(const struct store_sequence *list[STORE_MAX_SEQUENCES])
{
    size_t count = 0;

    for (size_t i = 0; i < store_sequence_count; i++) {
        if (store_is_available(&store_sequences[i]))
            list[count++] = &store_sequences[i];
    }
    return count;
}
