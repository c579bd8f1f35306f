/* Between firmware's UCS-2, at any alignment, and the UTF-8 that Plumb's strings hold. */
#pragma once

#include "arch/lib/base.h"

uint16_t ucs2_at(const void *text, size_t index);

/* The characters before the terminator, or `limit` if there is none among that many. */
size_t ucs2_length(const void *text, size_t limit);

/* Both return a terminated copy from malloc, or NULL. A malformed UTF-8 byte becomes U+FFFD. */
char *ucs2_to_utf8(const void *text, size_t length);
uint16_t *ucs2_from_utf8(const char *text);
