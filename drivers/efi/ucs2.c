#include "drivers/efi/ucs2.h"

#include <stdlib.h>
#include <string.h>

#define REPLACEMENT_CHARACTER 0xfffd

uint16_t ucs2_at(const void *text, size_t index)
{
    const uint8_t *bytes = (const uint8_t *)text + 2 * index;

    return (uint16_t)(bytes[0] | bytes[1] << 8);
}

size_t ucs2_length(const void *text, size_t limit)
{
    size_t length = 0;

    while (length < limit && ucs2_at(text, length))
        length++;
    return length;
}

/* The bit patterns are those of RFC 3629, section 3. UCS-2 never needs more than three bytes. */
char *ucs2_to_utf8(const void *text, size_t length)
{
    char *copy = malloc(3 * length + 1);
    char *next = copy;

    if (!copy)
        return NULL;
    for (size_t i = 0; i < length; i++) {
        uint16_t character = ucs2_at(text, i);

        if (character < 0x80) {
            *next++ = (char)character;
            continue;
        }
        if (character < 0x800) {
            *next++ = (char)(0xc0 | character >> 6);
        } else {
            *next++ = (char)(0xe0 | character >> 12);
            *next++ = (char)(0x80 | (character >> 6 & 0x3f));
        }
        *next++ = (char)(0x80 | (character & 0x3f));
    }
    *next = '\0';
    return copy;
}

static uint16_t decode(const uint8_t **cursor)
{
    uint8_t lead = *(*cursor)++;

    if (lead < 0x80)
        return lead;
    if (lead < 0xc2 || lead > 0xef)
        return REPLACEMENT_CHARACTER;

    unsigned following = lead < 0xe0 ? 1 : 2;
    uint16_t character = lead & (0x3f >> following);
    for (; following; following--) {
        if ((**cursor & 0xc0) != 0x80)
            return REPLACEMENT_CHARACTER;
        character = (uint16_t)(character << 6 | (*(*cursor)++ & 0x3f));
    }
    return lead >= 0xe0 && character < 0x800 ? REPLACEMENT_CHARACTER : character;
}

uint16_t *ucs2_from_utf8(const char *text)
{
    uint16_t *copy = calloc(strlen(text) + 1, sizeof(*copy));
    const uint8_t *cursor = (const uint8_t *)text;

    for (size_t i = 0; copy && *cursor; i++)
        copy[i] = decode(&cursor);
    return copy;
}
