#include "arch/store.h"

#include "arch/scan.h"

size_t store_list_available(const struct store_sequence *list[STORE_MAX_SEQUENCES])
{
    size_t count = 0;

    for (size_t i = 0; i < store_sequence_count; i++) {
        if (store_is_available(&store_sequences[i]))
            list[count++] = &store_sequences[i];
    }
    return count;
}

static unsigned scan_name(const char **cursor)
{
    for (size_t i = 0; i < store_sequence_count; i++) {
        const char *rest = *cursor;

        if (scan_literal(&rest, store_sequences[i].name) && (*rest == ',' || !*rest)) {
            *cursor = rest;
            return 1U << i;
        }
    }
    return 0;
}

enum error store_parse_names(const char *text, unsigned *set)
{
    unsigned named = 0;

    do {
        unsigned bit = scan_name(&text);

        if (!bit)
            return ERR_MALFORMED;
        named |= bit;
    } while (scan_literal(&text, ","));
    *set = named;
    return OK;
}
