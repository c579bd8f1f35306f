/* Reading a window back, and working out what went wrong with it. */
#pragma once

#include "drivers/wc/window.h"

enum mismatch_kind {
    MISMATCH_NONE,
    MISMATCH_ALL_ONES,    /* from the first bad word on, that is all that can be read */
    MISMATCH_REJECTED,    /* no write arrived */
    MISMATCH_DROPPED,     /* a block kept what it held before */
    MISMATCH_TORN,        /* some of a block's bytes did */
    MISMATCH_MISPLACED,   /* a word holds what was written to another */
    MISMATCH_CORRUPT,     /* a word holds what was never written */
    MISMATCH_STALE,       /* a load gave old data, although the device holds the new */
    MISMATCH_UNEXPLAINED, /* dropped, torn or corrupt: what the block held before is not known */
};

/* Offsets are in the BAR. */
struct mismatch {
    enum mismatch_kind kind;
    uint64_t bad_words;
    uint64_t read_words;
    bool cut_short; /* time ran out before the end of the window */
    bool only_ones;

    /* The first bad word, and its block. */
    uint64_t offset;
    bool in_guard;
    uint64_t expected[STORE_BLOCK_WORDS];
    uint64_t actual[STORE_BLOCK_WORDS];
    uint64_t bad_bytes; /* bit n stands for byte n of the block */

    /* The first misplaced word. */
    uint64_t written_to;
    uint64_t found_at;
};

/* Limits the scan after the first mismatch: each read of a lost device may take a timeout. */
#define MISMATCH_SCAN_LIMIT_US 2000000

/* The word that should be at that offset of the window. */
typedef uint64_t mismatch_expectation(const struct window *window, uint64_t key, uint64_t offset);

/* Checks a window that was filled with the key's complement, and then with the key's pattern. */
struct mismatch mismatch_find(const struct window *window, uint64_t key);
struct mismatch mismatch_find_expecting(const struct window *window, uint64_t key,
                                        mismatch_expectation *expect);

/*
 * Checks a copy in RAM that some other loads made of such a window. If the copy is wrong, this
 * reads the window itself, and gives that mismatch if there is one: the loads are then not to
 * blame.
 */
struct mismatch mismatch_find_in_copy(const struct window *window, uint64_t key,
                                      const uint64_t *copy);

/* Adjusts what was found in a part of what was written, which has no guards and is not all. */
struct mismatch mismatch_of_part(struct mismatch mismatch);

/* Writes and checks the complement, so that old data cannot pass for new, and then the pattern. */
struct mismatch mismatch_write_and_find(const struct window *window, store_function *store,
                                        uint64_t key);

struct message mismatch_describe(const struct mismatch *mismatch);
