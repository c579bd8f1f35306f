/* Whether the barriers of arch/store.h keep writes to a window in order. */
#pragma once

#include "drivers/wc/window.h"

struct order_fault {
    const char *what; /* NULL if all was in order */
    uint64_t bar_offset;
    uint64_t expected;
    uint64_t actual;
};

/*
 * In each block, follows a block with a word, a word with a block, and a block with a block, with a
 * barrier between the two. The later write must win, and a read after a fence must see it.
 */
struct order_fault order_overwrite(const struct window *window, store_function *store,
                                   uint64_t key);

/*
 * A hand-off, as of descriptors and a doorbell: the writer puts a round's number in some blocks,
 * and after a barrier in a flag. Whoever sees the flag must find that round, or a later one.
 */
#define ORDER_DATA_BLOCKS 4
#define ORDER_HANDOFF_BYTES ((ORDER_DATA_BLOCKS + 1) * STORE_BLOCK_BYTES)

void order_publish(const struct window *window, store_function *store, uint32_t round);

/* *round is what the flag showed. */
struct order_fault order_observe(const struct window *window, uint32_t *round);
