/* Bounded reads of firmware's bytes, at any alignment. */
#pragma once

#include <string.h>

#include "arch/lib/base.h"

struct span {
    const uint8_t *data;
    size_t bytes;
};

static inline bool span_holds(struct span span, size_t offset, size_t bytes)
{
    return offset <= span.bytes && bytes <= span.bytes - offset;
}

/* Empty, with no data, unless all of the part lies inside. */
static inline struct span span_part(struct span span, size_t offset, size_t bytes)
{
    if (!span.data || !span_holds(span, offset, bytes))
        return (struct span){0};
    return (struct span){span.data + offset, bytes};
}

static inline struct span span_from(struct span span, size_t offset)
{
    return span_part(span, offset, span.bytes - offset);
}

static inline bool span_starts_with(struct span span, const char *text, size_t bytes)
{
    return span.data && bytes <= span.bytes && memcmp(span.data, text, bytes) == 0;
}

/* A field of up to 8 bytes. One that the span is too short for reads as 0: "not stated". */
static inline uint64_t span_le(struct span span, size_t offset, size_t bytes)
{
    struct span field = span_part(span, offset, bytes);
    uint64_t value = 0;

    for (size_t i = field.bytes; i > 0; i--)
        value = value << 8 | field.data[i - 1];
    return value;
}

static inline uint64_t span_be(struct span span, size_t offset, size_t bytes)
{
    struct span field = span_part(span, offset, bytes);
    uint64_t value = 0;

    for (size_t i = 0; i < field.bytes; i++)
        value = value << 8 | field.data[i];
    return value;
}
