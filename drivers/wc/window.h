/* A granted part of a BAR, mapped; and filling it with a pattern that can be checked. */
#pragma once

#include "arch/store.h"
#include "drivers/gate/grant.h"
#include "drivers/perf/stats.h"
#include "mm/space.h"

struct window {
    struct phys_range range;
    uint64_t bar_offset;
    vaddr_t start;       /* 0 unless it is mapped */
    unsigned read_bytes; /* the width of each read: 1, 2, 4 or 8 */
    bool is_write_only;
    struct stats_source *stats; /* a transfer is one block written, or one read */
};

/*
 * Sizes the window as the whole pages within the grant, up to the limit, so that no mapping reaches
 * beyond the grant. ERR_RANGE if there are none, or ERR_NO_MEMORY. Boot CPU only.
 */
MUST_CHECK enum error window_fit(struct window *window, const struct grant *grant,
                                 uint64_t page_bytes, uint64_t limit_bytes);

/* Removes the window's earlier mapping first, so that it never has two types at once. */
MUST_CHECK enum error window_map(struct window *window, struct mm_space *space, vaddr_t start,
                                 enum page_type type);

/* Some whole blocks of a mapped window, as a window that is only for reading and writing. */
struct window window_part(const struct window *window, uint64_t offset, uint64_t bytes);

bool window_holds_screen(const struct window *window, const struct platform *platform);

/* The word for this offset in the BAR. No two offsets have the same one. */
uint64_t window_pattern(uint64_t key, uint64_t bar_offset);

/* Puts the pattern for that part of the window into RAM. */
void window_draw(const struct window *window, uint64_t key, uint64_t offset, uint64_t *words,
                 uint64_t bytes);

enum window_order {
    WINDOW_ASCENDING,
    WINDOW_DESCENDING,
};

/*
 * Writes the pattern in 64-byte blocks, and fences. The first and last blocks are guards: they go
 * in before the rest, so a stray write to either shows.
 */
void window_fill(const struct window *window, store_function *store, uint64_t key,
                 enum window_order order);

bool window_is_guard(const struct window *window, uint64_t offset);

void window_read_block(const struct window *window, uint64_t offset,
                       uint64_t words[STORE_BLOCK_WORDS]);

/* Counts finished transfers of one size, for code that makes its own accesses. */
void window_count(const struct window *window, enum stats_direction direction, uint64_t count,
                  uint64_t bytes_each);
