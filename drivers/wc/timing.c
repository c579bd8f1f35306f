#include "drivers/wc/timing.h"

#include "arch/clock.h"
#include "arch/lib/sort.h"

/* Much longer than the read that ends a sample, and than one tick of the slowest counter. */
#define MIN_SAMPLE_NS 200000
#define MAX_SAMPLE_BYTES (64 * MIB)
#define SAMPLES 3

/* A sample this long evens out its own noise, and is not repeated. */
#define LONG_SAMPLE_NS 250000000

/* Far longer than any way of reading the clock, and shorter than a scheduler's time slice. */
#define STOLEN_GAP_NS 100000

/* Far apart, and odd in blocks, so that the reads visit every block and never a neighbour next. */
#define READ_STRIDE_BYTES (37 * STORE_BLOCK_BYTES)

static ALWAYS_INLINE void write_blocks(store_function *store, vaddr_t destination,
                                       const char *source, uint64_t bytes)
{
    for (uint64_t offset = 0; offset < bytes; offset += STORE_BLOCK_BYTES)
        store(vaddr_add(destination, offset), source + offset);
}

void timing_write_burst(store_function *store, vaddr_t destination, const void *source,
                        uint64_t bytes)
{
    write_blocks(store, destination, source, bytes);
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

uint64_t timing_median(uint64_t *values, size_t count)
{
    sort(values, count, sizeof(*values), sort_compare_u64);
    return values[count / 2];
}

struct series {
    const struct window *window;
    store_function *store;
    const char *image;
    uint64_t burst_bytes, bursts;
    const struct deadline *deadline; /* may be NULL */
};

/* Gives how much it wrote, which is less than the burst if the deadline passed. */
static ALWAYS_INLINE uint64_t write_one_burst(const struct series *series, uint64_t offset)
{
    vaddr_t destination = vaddr_add(series->window->start, offset);
    const char *source = series->image + offset;
    uint64_t done = 0;

    while (series->burst_bytes - done > TIMING_PART_BYTES) {
        write_blocks(series->store, vaddr_add(destination, done), source + done, TIMING_PART_BYTES);
        done += TIMING_PART_BYTES;
        if (series->deadline && deadline_passed(*series->deadline))
            return done;
    }
    timing_write_burst(series->store, vaddr_add(destination, done), source + done,
                       series->burst_bytes - done);
    return series->burst_bytes;
}

/* False if the deadline cut a burst short. */
static bool time_bursts(struct series series, uint64_t *ticks)
{
    const struct window *window = series.window;
    uint64_t burst_bytes = series.burst_bytes, last = window->range.bytes - burst_bytes;
    uint64_t offset = 0, written = 0;
    uint64_t irq_state = cpu_irq_mask();
    uint64_t start = clock_ticks();

    for (uint64_t i = 0; i < series.bursts && written == i * burst_bytes; i++) {
        written += write_one_burst(&series, offset);
        offset = offset + burst_bytes <= last ? offset + burst_bytes : 0;
    }
    /* Orders the writes before the read, which cannot overtake them on the way to the device. */
    store_fence();
    if (!window->is_write_only)
        mmio_read64(window->start);
    /* Orders the read before the clock's. */
    load_fence();

    *ticks = clock_ticks() - start;
    cpu_irq_restore(irq_state);
    window_count(window, STATS_WRITE, written / STORE_BLOCK_BYTES, STORE_BLOCK_BYTES);
    window_count(window, STATS_READ, !window->is_write_only, sizeof(uint64_t));
    return written == series.bursts * burst_bytes;
}

static uint64_t measure_series(struct series series)
{
    uint64_t ticks[SAMPLES];
    size_t taken = 0;

    /* A short sample restarts the series with more bursts, so one stall cannot leave too few. */
    while (taken < SAMPLES) {
        if (!time_bursts(series, &ticks[taken]))
            return 0;

        uint64_t nanoseconds = clock_ticks_to_ns(ticks[taken++]);
        if (nanoseconds < MIN_SAMPLE_NS && series.bursts * series.burst_bytes < MAX_SAMPLE_BYTES) {
            series.bursts *= 2;
            taken = 0;
        } else if (taken == 1 && nanoseconds > LONG_SAMPLE_NS &&
                   series.burst_bytes > TIMING_PART_BYTES) {
            break;
        }
    }
    return max_u64(timing_rate(series.bursts * series.burst_bytes, timing_median(ticks, taken)), 1);
}

uint64_t timing_throughput(const struct window *window, store_function *store, const void *image,
                           uint64_t burst_bytes)
{
    return measure_series((struct series){window, store, image, burst_bytes, 1, NULL});
}

uint64_t timing_throughput_until(const struct window *window, store_function *store,
                                 const void *image, uint64_t burst_bytes, struct deadline deadline)
{
    return measure_series((struct series){window, store, image, burst_bytes, 1, &deadline});
}

unsigned timing_stolen_percent(uint64_t nanoseconds)
{
    uint64_t start = clock_ticks(), spent_ns = 0, stolen_ns = 0;

    while (spent_ns < nanoseconds) {
        uint64_t gap_ns = clock_ticks_to_ns(clock_ticks() - start) - spent_ns;

        spent_ns += gap_ns;
        stolen_ns += gap_ns > STOLEN_GAP_NS ? gap_ns : 0;
    }
    return (unsigned)(stolen_ns * 100 / max_u64(spent_ns, 1));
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

static struct mismatch diagnose_read(const struct window *window, uint64_t key, uint64_t offset,
                                     uint64_t value)
{
    struct window block =
        window_part(window, align_down(offset, STORE_BLOCK_BYTES), STORE_BLOCK_BYTES);
    uint64_t copy[STORE_BLOCK_WORDS];

    window_draw(&block, key, 0, copy, sizeof(copy));
    copy[offset % STORE_BLOCK_BYTES / sizeof(value)] = value;
    return mismatch_of_part(mismatch_find_in_copy(&block, key, copy));
}

struct latency timing_latency(const struct window *window, uint64_t key)
{
    uint64_t ticks[TIMING_READS];
    uint64_t overhead = UINT64_MAX;
    unsigned wrong_reads = 0;
    uint64_t wrong_offset = 0, wrong_value = 0;

    for (size_t i = 0; i < TIMING_READS; i++) {
        uint64_t offset = i * READ_STRIDE_BYTES % window->range.bytes;
        vaddr_t address = vaddr_add(window->start, offset);
        uint64_t value;

        overhead = min_u64(overhead, time_read(NULL, NULL));
        ticks[i] = time_read(&address, &value);
        if (value != window_pattern(key, window->bar_offset + offset) && !wrong_reads++) {
            wrong_offset = offset;
            wrong_value = value;
        }
    }
    window_count(window, STATS_READ, TIMING_READS, sizeof(uint64_t));
    sort(ticks, TIMING_READS, sizeof(ticks[0]), sort_compare_u64);
    overhead = min_u64(overhead, ticks[0]);
    return (struct latency){
        .minimum = ticks_to_ps(ticks[0] - overhead),
        .median = ticks_to_ps(ticks[TIMING_READS / 2] - overhead),
        .percentile_99 = ticks_to_ps(ticks[TIMING_READS * 99 / 100 - 1] - overhead),
        .wrong_reads = wrong_reads,
        .mismatch = wrong_reads ? diagnose_read(window, key, wrong_offset, wrong_value)
                                : (struct mismatch){0},
    };
}
