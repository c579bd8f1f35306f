/* One store sequence's throughput curve: ever longer bursts, as far as there is time for. */
#pragma once

#include "drivers/wc/cliff.h"
#include "drivers/wc/timing.h"

#define BURSTS_MAX_BYTES (16 * MIB)
#define BURSTS_MAX_POINTS 10

/* Bursts up to this size stay in that much of the window, and all of their data is checked. */
#define BURSTS_SHORT_BYTES TIMING_PART_BYTES

struct bursts {
    /* For the caller to set. */
    const struct window *window; /* of at most BURSTS_MAX_BYTES */
    store_function *store;
    uint64_t key;
    const void *image;        /* the key's pattern, for the whole window */
    uint64_t budget_us;       /* no size over 1 KiB is begun that seems unable to end within it */
    struct deadline deadline; /* stops a long burst that proves slower than that */

    struct burst_rate points[BURSTS_MAX_POINTS];
    size_t count; /* at least 1 */
};

/* Measures 64 bytes, then four times as many each time, and last the whole window. */
void bursts_measure(struct bursts *bursts);

uint64_t bursts_longest(const struct bursts *bursts);

/* Reads back the short bursts, and samples of the long ones. Not for a write-only window. */
struct mismatch bursts_check(const struct bursts *bursts);

/* Looks for a cliff in the curve, and measures it again until `bursts->deadline`. */
enum cliff_verdict bursts_find_cliff(struct bursts *bursts, struct cliff *cliff);
