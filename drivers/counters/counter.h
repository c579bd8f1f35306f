/* A source of counts of writes. docs/internals/counters.md gives the registers of each. */
#pragma once

#include "arch/lib/error.h"
#include "arch/lib/message.h"

#define COUNTER_MAX_UNITS 12

enum counter_kind {
    COUNTER_WRITES,  /* each write on its way to the device, whatever its size */
    COUNTER_WHOLE,   /* only the 64-byte ones */
    COUNTER_BUFFERS, /* combining buffers that leave the core, which the fabric may yet split */
    COUNTER_KIND_COUNT,
};

/*
 * Each source starts with one of these, which its open function fills. That gives ERR_NOT_FOUND if
 * the machine has no such source, and adds the reason to `why` for any other error. Whatever it
 * gives, counter_close() must follow on the same CPU.
 */
struct counter {
    const char *name; /* the subject of a sentence */
    enum counter_kind kind;
    unsigned bits;  /* counts wrap at this width */
    unsigned units; /* bit n is set if unit n counts; the writes pass through at most one */
    enum error (*read)(const struct counter *counter, unsigned unit, uint64_t *count);
    enum error (*close)(struct counter *counter); /* NULL if nothing was changed */
};

/* Restores what opening changed. It may be called again, should it be interrupted. */
static inline MUST_CHECK enum error counter_close(struct counter *counter)
{
    return counter->close ? counter->close(counter) : OK;
}
