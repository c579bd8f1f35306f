#include "arch/lib/scan.h"

#include <string.h>

#define NOT_A_DIGIT 16

static unsigned digit_value(char character)
{
    if (character >= '0' && character <= '9')
        return (unsigned)(character - '0');
    if (character >= 'a' && character <= 'f')
        return (unsigned)(character - 'a') + 10;
    if (character >= 'A' && character <= 'F')
        return (unsigned)(character - 'A') + 10;
    return NOT_A_DIGIT;
}

/* strtoull() would also take spaces, a minus sign and a second 0x. */
static enum error scan_digits(const char **cursor, unsigned base, uint64_t limit, uint64_t *value)
{
    const char *next = *cursor;
    uint64_t total = 0;

    for (; digit_value(*next) < base; next++) {
        if (__builtin_mul_overflow(total, base, &total) ||
            __builtin_add_overflow(total, digit_value(*next), &total) || total > limit)
            return ERR_RANGE;
    }
    if (next == *cursor)
        return ERR_MALFORMED;
    *cursor = next;
    *value = total;
    return OK;
}

enum error scan_number(const char **cursor, uint64_t *value)
{
    const char *next = *cursor;
    bool hex = scan_literal(&next, "0x") || scan_literal(&next, "0X");

    TRY(scan_digits(&next, hex ? 16 : 10, UINT64_MAX, value));
    *cursor = next;
    return OK;
}

static uint64_t scan_unit(const char **cursor)
{
    if (scan_literal(cursor, "K") || scan_literal(cursor, "k"))
        return KIB;
    if (scan_literal(cursor, "M") || scan_literal(cursor, "m"))
        return MIB;
    if (scan_literal(cursor, "G") || scan_literal(cursor, "g"))
        return GIB;
    return 1;
}

enum error scan_size(const char **cursor, uint64_t *bytes)
{
    const char *next = *cursor;
    uint64_t value;

    TRY(scan_number(&next, &value));
    if (__builtin_mul_overflow(value, scan_unit(&next), &value))
        return ERR_RANGE;
    *cursor = next;
    *bytes = value;
    return OK;
}

enum error scan_hex(const char **cursor, uint64_t limit, uint64_t *value)
{
    return scan_digits(cursor, 16, limit, value);
}

bool scan_literal(const char **cursor, const char *literal)
{
    size_t length = strlen(literal);

    if (strncmp(*cursor, literal, length) != 0)
        return false;
    *cursor += length;
    return true;
}
