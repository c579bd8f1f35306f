/*
 * Where the caller of an interrupted instruction is. In a prologue, an epilogue or assembly, the
 * frame pointer does not lead to it. tools/image/hints.py makes the table.
 */
#pragma once

#include "arch/lib/base.h"

enum unwind_hint_kind {
    UNWIND_HINT_FRAME,   /* the record is at the frame pointer */
    UNWIND_HINT_RECORD,  /* the record is at sp + bytes */
    UNWIND_HINT_RETURN,  /* the return address is at sp + bytes; fp is still the caller's */
    UNWIND_HINT_LINK,    /* the return address is in the link register; fp is still the caller's */
    UNWIND_HINT_UNKNOWN, /* exception entry, or a switch of stacks */
};

struct unwind_hint {
    enum unwind_hint_kind kind;
    uint32_t bytes;
};

#define UNWIND_HINT_WORDS_SHIFT 3
#define UNWIND_HINT_OFFSET_SHIFT 10

/* A table is sorted, and each entry holds from its offset in the code up to the next entry's. */
#define UNWIND_HINT_ENTRY(offset, kind, bytes) \
    ((offset) << UNWIND_HINT_OFFSET_SHIFT | (bytes) / 8 << UNWIND_HINT_WORDS_SHIFT | (kind))

/* Before the first entry, the frame pointer is trusted. */
struct unwind_hint unwind_hint_at(const uint32_t *table, size_t count, uintptr_t offset);
