/*
 * Copies any run of bytes to or from a mapped window, in pieces of any size. Whole blocks go
 * through store_block(). The ends use naturally aligned narrow accesses, so no byte outside the run
 * is read or written.
 */
#pragma once

#include "arch/store.h"
#include "drivers/wc/window.h"

struct transfer {
    const struct window *window;
    uint64_t offset; /* in the window, of the next byte */
    uint64_t remaining;
    /* Bytes before `offset` that a write holds back, until their block is whole or the run ends. */
    size_t held;
    _Alignas(uint64_t) uint8_t block[STORE_BLOCK_BYTES];
};

/* ERR_RANGE unless all of it lies in the window. */
MUST_CHECK enum error transfer_start(struct transfer *transfer, const struct window *window,
                                     uint64_t offset, uint64_t bytes);

/* The next piece, of at most what remains. Whatever a write stores is fenced when it returns. */
void transfer_write(struct transfer *transfer, const void *data, size_t bytes);
void transfer_read(struct transfer *transfer, void *data, size_t bytes);
