/* A granted part of a BAR, mapped; and filling it with a pattern that can be checked. */
#pragma once

#include "drivers/pci/grant.h"
#include "mm/space.h"

struct window {
    struct phys_range range;
    uint64_t bar_offset;
    vaddr_t start; /* once it is mapped */
};

/*
 * The whole pages within the grant, up to the limit: a mapping never reaches beyond what was
 * granted. ERR_RANGE if there are none.
 */
MUST_CHECK enum error window_fit(struct window *window, const struct grant *grant,
                                 uint64_t page_bytes, uint64_t limit_bytes);

MUST_CHECK enum error window_map(struct window *window, struct mm_space *space, vaddr_t start,
                                 enum page_type type);

/* The word for this offset in the BAR. No two offsets have the same one. */
uint64_t window_pattern(uint64_t key, uint64_t bar_offset);

/*
 * Writes the pattern in 64-byte blocks, and fences. The first and last blocks are guards: they go
 * in before the rest, so a stray write to either shows.
 */
void window_fill(const struct window *window, uint64_t key);

struct window_damage {
    uint64_t bad_words;
    /* Of the first. */
    uint64_t bar_offset;
    uint64_t expected;
    uint64_t actual;
    bool in_guard;
};

struct window_damage window_verify(const struct window *window, uint64_t key);
