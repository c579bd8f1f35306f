#include "arch/store.h"

#include "arch/lib/scan.h"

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
