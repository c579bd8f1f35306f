/* How fast a window takes writes, and how long it takes over a read. */
#pragma once

#include "arch/lib/poll.h"
#include "drivers/wc/mismatch.h"

/* Writes whole blocks from RAM, and pushes them out. It is timed, so it counts nothing. */
void timing_write_burst(store_function *store, vaddr_t destination, const void *source,
                        uint64_t bytes);

/* In thousandths of a MB/s, where a MB is 10^6 bytes. */
uint64_t timing_rate(uint64_t bytes, uint64_t ticks);

/*
 * Measures the rate of bursts of that size. Each goes to the next place in the window and ends with
 * a barrier; the time includes a final read, which shows that they arrived. `image` holds the data
 * for the whole window.
 */
uint64_t timing_throughput(const struct window *window, store_function *store, const void *image,
                           uint64_t burst_bytes);

/* Longer bursts look at the clock after each such part, with no barrier. */
#define TIMING_PART_BYTES (64 * KIB)

/* The same, but gives 0 if the deadline passes in the middle of a burst of several parts. */
uint64_t timing_throughput_until(const struct window *window, store_function *store,
                                 const void *image, uint64_t burst_bytes, struct deadline deadline);

/* Sorts the values, and gives the middle one. */
uint64_t timing_median(uint64_t *values, size_t count);

/* Spins for that long. Gives the share of it that the CPU spent elsewhere, as a guest's may. */
unsigned timing_stolen_percent(uint64_t nanoseconds);

#define TIMING_READS 1000

/* In picoseconds, without the cost of reading the clock. */
struct latency {
    uint64_t minimum;
    uint64_t median;
    uint64_t percentile_99;
    unsigned wrong_reads;
    struct mismatch mismatch; /* of the first wrong read */
};

/* Times single 8-byte reads, all over a window that holds the key's pattern. */
struct latency timing_latency(const struct window *window, uint64_t key);
