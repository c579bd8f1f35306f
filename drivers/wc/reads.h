/* How fast one load sequence reads a window, and whether it reads what is there now. */
#pragma once

#include "arch/load.h"
#include "drivers/wc/mismatch.h"

struct reads {
    uint64_t rate;  /* as timing_rate() gives it; 0 after a mismatch */
    uint64_t bytes; /* of each timed read: the window, or as much as the budget allows */
    struct mismatch mismatch;
};

/*
 * Reads one block, and then the window. Each read follows a rewrite and a fence, and is checked.
 * `copy` is RAM for the whole window, aligned to a block. What was read then holds the key's
 * pattern.
 */
struct reads reads_measure(const struct window *window, const struct load_sequence *sequence,
                           uint64_t key, uint64_t *copy, uint64_t budget_us);
