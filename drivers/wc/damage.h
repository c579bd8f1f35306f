/* Reading a window back, and working out what went wrong with it. */
#pragma once

#include "drivers/wc/window.h"

enum damage_kind {
    DAMAGE_NONE,
    DAMAGE_ALL_ONES,    /* from the first bad word on, that is all that can be read */
    DAMAGE_REJECTED,    /* no write arrived */
    DAMAGE_DROPPED,     /* a block kept what it held before */
    DAMAGE_TORN,        /* some of a block's bytes did */
    DAMAGE_MISPLACED,   /* a word holds what was written to another */
    DAMAGE_CORRUPT,     /* a word holds what was never written */
    DAMAGE_UNEXPLAINED, /* dropped, torn or corrupt: what the block held before is not known */
};

/* Offsets are in the BAR. */
struct damage {
    enum damage_kind kind;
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

/* Reads of a device that is gone may each take a completion timeout. This long is spent on them. */
#define DAMAGE_PATIENCE_US 2000000

/* The word that should be at that offset of the window. */
typedef uint64_t damage_expectation(const struct window *window, uint64_t key, uint64_t offset);

/* For a window that has been filled with the key's complement, and then written with the key. */
struct damage damage_find(const struct window *window, uint64_t key);
struct damage damage_find_expecting(const struct window *window, uint64_t key,
                                    damage_expectation *expect);

/* Writes and checks the complement, so that old data cannot pass for new, and then the pattern. */
struct damage damage_provoke(const struct window *window, store_function *store, uint64_t key);

struct message damage_describe(const struct damage *damage);
