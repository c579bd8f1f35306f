/*
 * Page tables as the Intel SDM and the Arm ARM describe them. This shares no code and no constant
 * with arch/, so that it can be a witness against it.
 */
#pragma once

#include "arch/paging.h"

enum manual_regime {
    MANUAL_X86,
    MANUAL_ARM_WITH_EL0,
    MANUAL_ARM_EL2_ALONE,
};

/* Arrays go by level, from the smallest page up. */
struct manual_format {
    const char *name;
    enum manual_regime regime;
    unsigned address_bits;
    unsigned levels;
    unsigned leaf_levels;
    uint64_t entry_bytes[PAGING_MAX_LEVELS];
    unsigned run_entries[PAGING_MAX_LEVELS]; /* 0 where Plumb makes no runs */
};

/* In the order of paging_formats[]. */
#define MANUAL_FORMAT_COUNT 8
extern const struct manual_format manual_formats[MANUAL_FORMAT_COUNT];

enum manual_kind {
    MANUAL_INVALID,
    MANUAL_TABLE,
    MANUAL_LEAF,
};

struct manual_entry {
    enum manual_kind kind;
    uint64_t address;
    uint64_t reach_bytes; /* of a TLB entry made from it */
    page_attrs attrs;
    bool contiguous;
    bool accessed;
    bool dirty;
};

/* Fails the test if the entry is valid and has a reserved bit set, or one that has no use here. */
struct manual_entry manual_decode(const struct manual_format *format, unsigned level,
                                  uint64_t entry);

/* Walks like the MMU. Returns the last slot that it read; *found has the translated address. */
uint64_t *manual_walk(const struct manual_format *format, uint64_t *root, uint64_t address,
                      struct manual_entry *found);

/* Records an access in a leaf, as hardware does. */
void manual_touch(const struct manual_format *format, uint64_t *leaf, bool write);

/* Bit n is set if there are pages or runs of 2^n bytes. */
uint64_t manual_page_sizes(const struct manual_format *format);

static inline size_t manual_table_length(const struct manual_format *format)
{
    return format->entry_bytes[0] / sizeof(uint64_t);
}
