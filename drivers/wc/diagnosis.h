/* Checking a block of a window, and probing a wrong word until its cause can be named. */
#pragma once

#include "arch/lib/message.h"
#include "drivers/wc/window.h"

/* Offsets are in the window, but messages give them in the BAR. */
struct examination {
    const struct window *window;
    store_function *store;
    uint64_t key;
    const char *pattern;  /* what is being written, as in "walking ones" */
    struct message fault; /* empty until a check fails */
    bool cut_short;
};

struct block {
    _Alignas(STORE_BLOCK_BYTES) uint64_t words[STORE_BLOCK_WORDS];
};

/* The key's pattern for that place. */
struct block examination_draw(const struct examination *exam, uint64_t key, uint64_t offset);

void examination_write(const struct examination *exam, uint64_t offset, const struct block *block);

/*
 * Whether the block reads as expected. If not, this overwrites a few blocks to find the cause, and
 * describes it. `before` is what the block held before its last write, or NULL if that is unknown.
 */
bool examination_check(struct examination *exam, uint64_t offset, const struct block *expected,
                       const struct block *before);
