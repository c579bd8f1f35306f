/*
 * Every word of a window, or as many as there is time for: one burst of own-address data with no
 * read in it, and then moving inversions. Each word is checked with a value and its complement.
 */
#pragma once

#include "drivers/wc/diagnosis.h"

#define MARCH_PIECE_BYTES (256 * KIB)

struct march {
    /* Where it stands in its walk over the pieces. All zeros starts one; the next call goes on. */
    uint64_t next_piece, stride;

    /* For the caller to set. */
    uint64_t seed, budget_us;
    void (*progress)(uint64_t done, uint64_t total);

    /* Of the latest call. */
    uint64_t covered_bytes, longest_burst_bytes;
};

/* False at the first wrong word. What it has covered holds the key's pattern. */
bool march_run(struct march *march, struct examination *exam);
