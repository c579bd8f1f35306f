#include "boot/options/load_options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "drivers/efi/ucs2.h"
#include "drivers/platform/span.h"

#define BYTE_ORDER_MARK 0xfeff

/* EFI_LOAD_OPTION (UEFI 2.10, 3.1.3) and its device paths (10.2). */
#define ENTRY_HEADER_BYTES 6
#define ENTRY_ATTRIBUTES 0x1f0b
#define NODE_HEADER_BYTES 4
#define NODE_END_OF_PATH 0xff7f

static struct span after(struct span span, size_t bytes)
{
    return (struct span){span.data + bytes, span.bytes - bytes};
}

/* Whether the span is a list of device path nodes, the last of which ends a path. */
static bool is_path_list(struct span list)
{
    while (list.bytes >= NODE_HEADER_BYTES) {
        size_t bytes = ucs2_at(list.data, 1);

        if (bytes < NODE_HEADER_BYTES || bytes > list.bytes)
            return false;
        if (bytes == list.bytes)
            return ucs2_at(list.data, 0) == NODE_END_OF_PATH;
        list = after(list, bytes);
    }
    return false;
}

/* Some boot managers pass the whole boot entry, where only its optional data is meant. */
static struct span skip_boot_entry(struct span data)
{
    if (data.bytes < ENTRY_HEADER_BYTES || (ucs2_at(data.data, 0) & ~ENTRY_ATTRIBUTES) ||
        ucs2_at(data.data, 1))
        return data;

    size_t list_bytes = ucs2_at(data.data, 2);
    struct span rest = after(data, ENTRY_HEADER_BYTES);
    size_t description_bytes = 2 * (ucs2_length(rest.data, rest.bytes / 2) + 1);

    if (description_bytes + list_bytes > rest.bytes ||
        !is_path_list((struct span){rest.data + description_bytes, list_bytes}))
        return data;
    return after(rest, description_bytes + list_bytes);
}

static bool is_all_zero(struct span data)
{
    for (size_t i = 0; i < data.bytes; i++) {
        if (data.data[i])
            return false;
    }
    return true;
}

/* Looks for two hyphens and two letters, in ASCII that zeros may be spread through. */
static bool holds_option(struct span data)
{
    unsigned matched = 0;

    for (size_t i = 0; i < data.bytes && matched < 4; i++) {
        if (data.data[i] == '-')
            matched = matched == 1 || matched == 2 ? 2 : 1;
        else if (data.data[i])
            matched = matched >= 2 && islower(data.data[i]) ? matched + 1 : 0;
    }
    return matched == 4;
}

/*
 * Returns the length of the text, in units of that width; 0 if the data is not text. A file name
 * may have accents, and a pasted option a typographic dash. A GUID or a structure has control
 * characters, or is mostly beyond ASCII.
 */
static size_t text_length(struct span data, size_t width)
{
    size_t length = 0, beyond_ascii = 0;

    for (; length < data.bytes / width; length++) {
        unsigned unit = width == 2 ? ucs2_at(data.data, length) : data.data[length];

        if (unit == 0)
            break;
        if (unit < ' ' && !isspace((int)unit))
            return 0;
        beyond_ascii += unit > '~';
    }
    /* Bytes that are only half ASCII would take in one GUID in twenty. */
    return beyond_ascii * (width == 2 ? 2 : 3) <= length ? length : 0;
}

enum error load_options_text(const void *data, size_t bytes, char **text)
{
    struct span rest = skip_boot_entry(
        (struct span){data, data ? min_u64(bytes, 2 * (LOAD_OPTIONS_MAX_CHARACTERS + 1)) : 0});

    *text = NULL;
    if (rest.bytes >= 2 && ucs2_at(rest.data, 0) == BYTE_ORDER_MARK)
        rest = after(rest, 2);

    size_t width = text_length(rest, 2) ? 2 : 1;
    size_t length = text_length(rest, width);
    struct span tail = length ? after(rest, length * width) : rest;

    if (length > LOAD_OPTIONS_MAX_CHARACTERS)
        return ERR_TOO_LARGE;
    if (holds_option(tail))
        return ERR_INVALID;
    if (!is_all_zero(tail) && (length == 0 || (width == 1 && !holds_option(rest))))
        return ERR_MALFORMED;
    *text = width == 2 ? ucs2_to_utf8(rest.data, length)
                       : strndup(length ? (const char *)rest.data : "", length);
    return *text ? OK : ERR_NO_MEMORY;
}
