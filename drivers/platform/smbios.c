#include "drivers/platform/smbios.h"

#define TYPE_FIRMWARE 0
#define TYPE_SYSTEM 1
#define TYPE_END 127
#define HEADER_BYTES 4

#define MAX_NAME_BYTES 64

struct phys_range smbios_find_table(struct span entry)
{
    struct phys_range table = {0};

    if (span_starts_with(entry, "_SM3_", 5))
        table = (struct phys_range){paddr(span_le(entry, 0x10, 8)), span_le(entry, 0x0c, 4)};
    else if (span_starts_with(entry, "_SM_", 4))
        table = (struct phys_range){paddr(span_le(entry, 0x18, 4)), span_le(entry, 0x16, 2)};
    table.bytes = table.base.value ? min_u64(table.bytes, SMBIOS_MAX_TABLE_BYTES) : 0;
    return table;
}

static size_t text_length(struct span strings)
{
    return strings.data ? strnlen((const char *)strings.data, strings.bytes) : 0;
}

/* Strings are numbered from 1, and an empty one ends them. */
static void add_string(struct message *message, struct span strings, unsigned number)
{
    if (number == 0)
        return;
    while (--number && text_length(strings))
        strings = span_from(strings, text_length(strings) + 1);

    size_t length = min_u64(text_length(strings), MAX_NAME_BYTES);
    while (length > 0 && strings.data[length - 1] == ' ')
        length--;
    if (length)
        message_add(message, "%s%.*s", message->text[0] ? " " : "", (int)length, strings.data);
}

void smbios_read_names(struct span table, struct message *machine, struct message *firmware)
{
    while (span_le(table, 1, 1) >= HEADER_BYTES && span_le(table, 0, 1) != TYPE_END) {
        struct span fields = span_part(table, 0, span_le(table, 1, 1));
        struct span strings = span_from(table, span_le(table, 1, 1));
        uint8_t type = table.data[0];
        struct message *names = type == TYPE_SYSTEM ? machine : firmware;
        size_t end = 0;

        if (type <= TYPE_SYSTEM && !names->text[0]) {
            add_string(names, strings, span_le(fields, 4, 1));
            add_string(names, strings, span_le(fields, 5, 1));
            add_string(names, strings, type == TYPE_FIRMWARE ? span_le(fields, 8, 1) : 0);
        }
        while (span_le(strings, end, 2) != 0)
            end++;
        table = span_from(strings, end + 2);
    }
}
