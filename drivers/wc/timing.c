#include "drivers/wc/timing.h"

#include "arch/clock.h"
#include "arch/lib/sort.h"

/* Much longer than the read that ends a sample, and than one tick of the slowest counter. */
#define MIN_SAMPLE_NS 200000
#define MAX_SAMPLE_BYTES (64 * MIB)
#define SAMPLES 3

/* Far apart, and odd in blocks, so that the reads visit every block and never a neighbour next. */
#define READ_STRIDE_BYTES (37 * STORE_BLOCK_BYTES)

void timing_write_burst(store_function *store, vaddr_t destination, const void *source,
                        uint64_t bytes)
{
    for (uint64_t offset = 0; offset < bytes; offset += STORE_BLOCK_BYTES)
        store(vaddr_add(destination, offset), (const char *)source + offset);
    /* Orders this burst before the next. */
    store_barrier_after();
}

/* Finer than clock_ticks_to_ns(), for spans of up to minutes. */
static uint64_t ticks_to_ps(uint64_t ticks)
{
    return clock_ticks_to_ns(ticks * 1000);
}

uint64_t timing_rate(uint64_t bytes, uint64_t ticks)
{
    return bytes * 1000000 / max_u64(clock_ticks_to_ns(ticks), 1);
}

static int compare_numbers(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

static uint64_t time_bursts(const struct window *window, store_function *store, const char *image,
                            uint64_t burst_bytes, uint64_t bursts)
{
    uint64_t last = window->range.bytes - burst_bytes;
    uint64_t offset = 0;
    uint64_t irq_state = cpu_irq_mask();
    uint64_t start = clock_ticks();

    for (uint64_t i = 0; i < bursts; i++) {
        timing_write_burst(store, vaddr_add(window->start, offset), image + offset, burst_bytes);
        offset = offset + burst_bytes <= last ? offset + burst_bytes : 0;
    }
    /* Orders the writes before the read, which cannot overtake them on the way to the device. */
    store_fence();
    if (!window->is_write_only)
        mmio_read64(window->start);
    /* Orders the read before the clock's. */
    load_fence();

    uint64_t ticks = clock_ticks() - start;
    cpu_irq_restore(irq_state);
    window_count(window, STATS_WRITE, bursts * burst_bytes / STORE_BLOCK_BYTES, STORE_BLOCK_BYTES);
    window_count(window, STATS_READ, !window->is_write_only, sizeof(uint64_t));
    return ticks;
}

uint64_t timing_throughput(const struct window *window, store_function *store, const void *image,
                           uint64_t burst_bytes)
{
    uint64_t ticks[SAMPLES];
    uint64_t bursts = 1;
    size_t taken = 0;

    /* A short sample restarts the series with more bursts, so one stall cannot leave too few. */
    while (taken < SAMPLES) {
        ticks[taken] = time_bursts(window, store, image, burst_bytes, bursts);
        if (clock_ticks_to_ns(ticks[taken++]) < MIN_SAMPLE_NS &&
            bursts * burst_bytes < MAX_SAMPLE_BYTES) {
            bursts *= 2;
            taken = 0;
        }
    }
    sort(ticks, SAMPLES, sizeof(ticks[0]), compare_numbers);
    return timing_rate(bursts * burst_bytes, ticks[SAMPLES / 2]);
}

/* With a NULL address, this times only its own overhead. */
static ALWAYS_INLINE uint64_t time_read(const vaddr_t *address, uint64_t *value)
{
    uint64_t irq_state = cpu_irq_mask();
    uint64_t start = clock_ticks();

    if (address)
        *value = mmio_read64(*address);
    /* Orders the read before the clock's. */
    load_fence();

    uint64_t ticks = clock_ticks() - start;
    cpu_irq_restore(irq_state);
    return ticks;
}

struct latency timing_latency(const struct window *window, uint64_t key)
{
    uint64_t ticks[TIMING_READS];
    uint64_t overhead = UINT64_MAX;
    unsigned wrong_reads = 0;

    for (size_t i = 0; i < TIMING_READS; i++) {
        uint64_t offset = i * READ_STRIDE_BYTES % window->range.bytes;
        vaddr_t address = vaddr_add(window->start, offset);
        uint64_t value;

        overhead = min_u64(overhead, time_read(NULL, NULL));
        ticks[i] = time_read(&address, &value);
        wrong_reads += value != window_pattern(key, window->bar_offset + offset);
    }
    window_count(window, STATS_READ, TIMING_READS, sizeof(uint64_t));
    sort(ticks, TIMING_READS, sizeof(ticks[0]), compare_numbers);
    overhead = min_u64(overhead, ticks[0]);
    return (struct latency){
        .minimum = ticks_to_ps(ticks[0] - overhead),
        .median = ticks_to_ps(ticks[TIMING_READS / 2] - overhead),
        .percentile_99 = ticks_to_ps(ticks[TIMING_READS * 99 / 100 - 1] - overhead),
        .wrong_reads = wrong_reads,
    };
}
