/* Stores of 1 to 8 bytes: over whole blocks, and over parts of them. */
#pragma once

#include "drivers/wc/mismatch.h"

/* Writes a whole block in ascending stores of that width: 1, 2, 4 or 8 bytes. */
store_function *narrow_store(unsigned bytes);

/*
 * Fills the window with the key's complement, writes the pattern to only some bytes of each block
 * between the guards, and checks that just those changed. Some root complexes misplace such writes.
 */
struct mismatch narrow_check_gaps(const struct window *window, uint64_t key);
