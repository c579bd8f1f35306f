#include "drivers/wc/effect_timing.h"

#include "arch/clock.h"
#include "arch/mmu.h"
#include "drivers/wc/timing.h"

/* Fewer lines than a core has combining buffers, and than a root port can queue. */
#define SHORT_BYTES (8 * STORE_BLOCK_BYTES)
#define SHORT_REPEATS 8

/* In place of a read, for a window that allows none. */
#define DRAIN_US 20

/* Each link is in another page and cache set, and their order defeats a stride prefetcher. */
#define LINKS 32
#define LINK_WORDS ((4 * KIB + 128) / sizeof(uint64_t))
_Static_assert(EFFECT_CHAIN_BYTES >= LINKS * LINK_WORDS * sizeof(uint64_t), "the chain fits");

void effect_drain(const struct window *window)
{
    /* Orders the writes before the read, which cannot overtake them on the way to the device. */
    store_fence();
    if (window->is_write_only) {
        clock_delay_us(DRAIN_US);
        return;
    }
    mmio_read64(window->start);
    /* Orders the read before whatever is timed next. */
    load_fence();
    window_count(window, STATS_READ, 1, sizeof(uint64_t));
}

uint64_t effect_time_stores(store_function *store, vaddr_t destination, const void *source,
                            uint64_t bytes)
{
    uint64_t irq_state = cpu_irq_mask();
    uint64_t start = clock_ticks();

    timing_write_burst(store, destination, source, bytes);
    /* Orders the stores before the clock's read. */
    store_fence();

    uint64_t ticks = clock_ticks() - start;
    cpu_irq_restore(irq_state);
    return clock_ticks_to_ns(ticks);
}

void effect_time_series(struct effect_times *times, unsigned round, enum effect_series series,
                        const struct window *window, struct effect_scratch *scratch)
{
    store_function *store = series == EFFECT_SPLIT ? store_split.store : store_plain->store;
    vaddr_t place = series == EFFECT_RAM ? vaddr((uintptr_t)scratch->copy) : window->start;
    uint64_t bytes = window->range.bytes, short_ns = 0;

    /* The first burst fills the TLB, and a hypervisor's tables. */
    for (unsigned i = 0; i < 2; i++) {
        effect_drain(window);
        times->ns[EFFECT_LONG][series][round] =
            effect_time_stores(store, place, scratch->image, bytes);
    }
    for (unsigned i = 0; i < SHORT_REPEATS; i++) {
        effect_drain(window);
        short_ns += effect_time_stores(store, place, scratch->image, SHORT_BYTES);
    }
    times->ns[EFFECT_SHORT][series][round] = short_ns;
    if (series != EFFECT_RAM)
        window_count(window, STATS_WRITE,
                     (2 * bytes + SHORT_REPEATS * SHORT_BYTES) / STORE_BLOCK_BYTES,
                     STORE_BLOCK_BYTES);
}

static uint64_t time_chain(const volatile uint64_t *chain)
{
    uint64_t irq_state = cpu_irq_mask();
    uint64_t start = clock_ticks();

    for (uint64_t at = chain[0]; at; at = chain[at])
        continue;
    /* Orders the loads before the clock's read. */
    load_fence();

    uint64_t ticks = clock_ticks() - start;
    cpu_irq_restore(irq_state);
    return clock_ticks_to_ns(ticks);
}

/*
 * An emulator runs on a host with caches, so a large working set slows it too. But it ignores a
 * flush, which works on hardware even where a hypervisor forces RAM's memory type.
 */
void effect_time_caches(struct effect_times *times, struct effect_scratch *scratch)
{
    /* This congruential generator visits every link before it returns to the first. */
    for (size_t link = 0; link < LINKS; link++)
        scratch->chain[link * LINK_WORDS] = (link * 13 + 7) % LINKS * LINK_WORDS;
    for (unsigned round = 0; round < EFFECT_ROUNDS; round++) {
        for (size_t link = 0; link < LINKS; link++)
            mmu_flush_cache(vaddr((uintptr_t)&scratch->chain[link * LINK_WORDS]), 1);
        times->flushed_ns[round] = time_chain(scratch->chain);
        times->cached_ns[round] = time_chain(scratch->chain);
    }
}
