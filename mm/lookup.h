/*
 * The lockless lookup. It reads each entry on its path exactly once and decides from that copy.
 * It never waits, and an entry in the middle of break-before-make still answers as it did before.
 */
#pragma once

#include "arch/paging.h"

struct mm_space;

/* Small enough to come back in two registers. */
struct mm_translation {
    paddr_t address;
    page_attrs attrs;
    uint32_t page_shift; /* log2 of the page size that the TLB uses; 0 if there is no mapping */
};

static inline bool mm_is_mapped(struct mm_translation translation)
{
    return translation.page_shift != 0;
}

static inline uint64_t mm_page_bytes(struct mm_translation translation)
{
    return mm_is_mapped(translation) ? BIT(translation.page_shift) : 0;
}

/* Call it through mm_lookup() in mm/space.h. */
typedef struct mm_translation mm_lookup_function(const struct mm_space *space, vaddr_t address);

mm_lookup_function *mm_lookup_for(const struct paging_format *format);

/* The entries that a lookup read, from the root down. The last is the leaf, or zero. */
struct mm_trace {
    unsigned count;
    uint64_t entries[PAGING_MAX_LEVELS];
};

struct mm_translation mm_lookup_traced(const struct mm_space *space, vaddr_t address,
                                       struct mm_trace *trace);
