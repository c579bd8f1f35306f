#include "drivers/platform/smbios.h"

#define TYPE_FIRMWARE 0
#define TYPE_SYSTEM 1
#define TYPE_END 127
#define HEADER_BYTES 4

#define FIRMWARE_MAKER 4
#define FIRMWARE_VERSION 5
#define FIRMWARE_DATE 8
#define SYSTEM_MAKER 4
#define SYSTEM_PRODUCT 5
#define SYSTEM_SERIAL 7
#define SYSTEM_UUID 8

/* Version 2.6 fixed the byte order. Other tools read an older UUID in network order. */
#define LITTLE_ENDIAN_UUID_VERSION 0x0206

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

/* No bytes if the structure is too old to have the field. */
static struct span field_at(struct span structure, size_t offset, size_t bytes)
{
    return span_part(span_part(structure, 0, span_le(structure, 1, 1)), offset, bytes);
}

/* The string that a field names. They are numbered from 1, and an empty one ends them. */
static struct span string_at(struct span structure, size_t offset)
{
    struct span strings = span_from(structure, span_le(structure, 1, 1));
    uint64_t number = span_le(field_at(structure, offset, 1), 0, 1);

    if (number == 0)
        return (struct span){0};
    while (--number && text_length(strings))
        strings = span_from(strings, text_length(strings) + 1);
    return strings;
}

static void add_string(struct message *message, struct span string)
{
    size_t length = min_u64(text_length(string), MAX_NAME_BYTES);

    while (length > 0 && string.data[length - 1] == ' ')
        length--;
    if (length)
        message_add(message, "%s%.*s", message->text[0] ? " " : "", (int)length, string.data);
}

/* The table from the first structure of that type on, or no bytes. */
static struct span find_structure(struct span table, uint8_t type)
{
    while (span_le(table, 1, 1) >= HEADER_BYTES && span_le(table, 0, 1) != TYPE_END) {
        struct span strings = span_from(table, span_le(table, 1, 1));
        size_t end = 0;

        if (table.data[0] == type)
            return table;
        while (span_le(strings, end, 2) != 0)
            end++;
        table = span_from(strings, end + 2);
    }
    return (struct span){0};
}

void smbios_read_names(struct span table, struct message *machine, struct message *firmware)
{
    struct span system = find_structure(table, TYPE_SYSTEM);
    struct span bios = find_structure(table, TYPE_FIRMWARE);

    add_string(machine, string_at(system, SYSTEM_MAKER));
    add_string(machine, string_at(system, SYSTEM_PRODUCT));
    add_string(firmware, string_at(bios, FIRMWARE_MAKER));
    add_string(firmware, string_at(bios, FIRMWARE_VERSION));
    add_string(firmware, string_at(bios, FIRMWARE_DATE));
}

void smbios_read_identity(struct span entry, struct span table, struct identity *identity)
{
    struct span system = find_structure(table, TYPE_SYSTEM);
    uint64_t version = span_be(entry, span_starts_with(entry, "_SM3_", 5) ? 7 : 6, 2);

    identity_set_serial(identity, string_at(system, SYSTEM_SERIAL));
    identity_set_uuid(identity, field_at(system, SYSTEM_UUID, IDENTITY_UUID_BYTES),
                      version >= LITTLE_ENDIAN_UUID_VERSION);
}
