#include "drivers/wc/reads.h"

#include <string.h>

#include "arch/clock.h"
#include "drivers/wc/timing.h"

#define BLOCK_ROUNDS 16
#define SAMPLES 3

struct reader {
    const struct load_sequence *sequence;
    uint64_t key; /* of the pattern that was written last */
    uint64_t *copy;
    struct mismatch mismatch;
};

/* Inverts the data, reads it, and gives how many ticks the reading took. */
static uint64_t rewrite_and_read(struct reader *reader, const struct window *part)
{
    uint64_t bytes = part->range.bytes;

    memset(reader->copy, 0, bytes);
    reader->key = ~reader->key;
    /* Its last fence is also what must discard the streaming buffers, which are not snooped. */
    window_fill(part, store_plain->store, reader->key, WINDOW_ASCENDING);
    /* Waits for the posted writes, so that they are not timed. */
    mmio_read64(vaddr_add(part->start, bytes - sizeof(uint64_t)));
    /* Orders that read before the clock's. */
    load_fence();

    uint64_t irq_state = cpu_irq_mask();
    uint64_t start = clock_ticks();

    reader->sequence->load(reader->copy, part->start, bytes);
    /* Orders the loads before the clock's read, and before the next rewrite. */
    load_fence();

    uint64_t ticks = clock_ticks() - start;
    cpu_irq_restore(irq_state);
    window_count(part, STATS_READ, 1, sizeof(uint64_t));
    window_count(part, STATS_READ, bytes / STORE_BLOCK_BYTES, STORE_BLOCK_BYTES);
    reader->mismatch = mismatch_find_in_copy(part, reader->key, reader->copy);
    return ticks;
}

/*
 * A streaming buffer can go stale only while part of its block is unread, so each round leaves one
 * in that state. Gives the nanoseconds of the fastest round.
 */
static uint64_t check_fresh_block(struct reader *reader, const struct window *window,
                                  struct deadline deadline)
{
    struct window block = window_part(window, 0, STORE_BLOCK_BYTES);
    uint64_t fastest = UINT64_MAX;

    window_fill(&block, store_plain->store, reader->key, WINDOW_ASCENDING);
    for (unsigned round = 0; round < BLOCK_ROUNDS && !reader->mismatch.kind; round++) {
        uint64_t start = clock_ticks();

        if (reader->sequence->begin_block) {
            reader->sequence->begin_block(block.start);
            /* Orders that load before the rewrite. */
            load_fence();
        }
        rewrite_and_read(reader, &block);
        fastest = min_u64(fastest, clock_ticks() - start);
        if (round && deadline_passed(deadline))
            break;
    }
    return clock_ticks_to_ns(fastest);
}

struct reads reads_measure(const struct window *window, const struct load_sequence *sequence,
                           uint64_t key, uint64_t *copy, uint64_t budget_us)
{
    struct reader reader = {.sequence = sequence, .key = key};
    uint64_t share_us = budget_us / (SAMPLES + 1), ticks[SAMPLES];

    reader.copy = copy;

    uint64_t block_ns = check_fresh_block(&reader, window, deadline_in_us(share_us));
    uint64_t blocks = max_u64(share_us * 1000 / max_u64(block_ns, 1), 1);
    struct window part =
        window_part(window, 0, min_u64(blocks * STORE_BLOCK_BYTES, window->range.bytes));

    /* An odd number of inversions then ends on the key's pattern. */
    _Static_assert(SAMPLES % 2, "");
    reader.key = ~key;
    for (size_t i = 0; i < SAMPLES && !reader.mismatch.kind; i++)
        ticks[i] = rewrite_and_read(&reader, &part);
    if (reader.mismatch.kind)
        return (struct reads){.mismatch = reader.mismatch};
    return (struct reads){.rate = timing_rate(part.range.bytes, timing_median(ticks, SAMPLES)),
                          .bytes = part.range.bytes};
}
