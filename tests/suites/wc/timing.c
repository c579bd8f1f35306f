/* How fast a granted BAR is from one CPU. Only the data decides the result, and never a time. */
#include <inttypes.h>

#include "drivers/wc/timing.h"
#include "tests/suites/wc/trial.h"

struct speeds {
    /* Of the plain sequence, in the longest bursts. */
    uint64_t uncached;
    uint64_t combining;
    _Alignas(STORE_BLOCK_BYTES) uint64_t image[WC_WINDOW_BYTES / sizeof(uint64_t)];
};

static void measure_bursts(struct wc_trial *trial)
{
    const struct window *window = &trial->window;
    store_function *store = trial->sequence->store;
    struct speeds *speeds = trial->context;
    struct message curve = wc_curve_start(trial, "wc.throughput", "bytes");
    uint64_t rate = 0;
    uint64_t burst = STORE_BLOCK_BYTES;

    /* Overwrites with plain stores first, or a sequence that loses writes would find old data. */
    window_fill(window, store_plain->store, ~trial->key, WINDOW_ASCENDING);
    for (; burst <= window->range.bytes; burst *= 4) {
        rate = timing_throughput(window, store, speeds->image, burst);
        wc_curve_add(&curve, burst, rate);
    }

    /* A rate means nothing unless the data arrived. The longest burst has surely been written. */
    struct window written = window_part(window, 0, burst / 4);
    if (!window->is_write_only &&
        !wc_check(trial, trial->sequence->name, mismatch_find(&written, trial->key)))
        return;
    log_note("%s", curve.text);

    /* Wide stores are fast even uncached, so only the plain ones show what the mapping adds. */
    if (trial->sequence == store_plain)
        *(trial->type == PAGE_WC ? &speeds->combining : &speeds->uncached) = rate;
}

static void give_hint(void *argument)
{
    const struct speeds *speeds = argument;
    struct message hint = {0};

    if (speeds->uncached && speeds->combining) {
        uint64_t thousandths = speeds->combining * 1000 / speeds->uncached;

        test_metric("wc.throughput.ratio", thousandths, "x");
        message_add(&hint,
                    "%s is %" PRIu64 ".%02" PRIu64
                    " times as fast as through an uncached mapping, but ",
                    store_plain->name, thousandths / 1000, thousandths % 1000 / 10);
    }
    test_answer("combining", "unknown", "%stiming is only a hint, and in an emulator not even that",
                hint.text);
}

TEST(wc_throughput, "wc.throughput", TEST_PER_GRANT)
{
    struct wc_trial *trial = wc_open_for_writes(WC_WINDOW_BYTES);
    struct speeds *speeds = test_alloc(sizeof(*speeds), test_page_bytes());

    test_defer(give_hint, speeds);
    trial->context = speeds;
    window_draw(&trial->window, trial->key, 0, speeds->image, trial->window.range.bytes);
    wc_each_sequence(trial, measure_bursts);
    wc_close(trial);
    if (trial->window.is_write_only)
        test_unchecked("the data of wc.throughput", "the grant is write-only");
}

static void report_latency(const struct wc_trial *trial, const char *which, uint64_t picoseconds)
{
    struct message id = wc_id(trial, "wc.latency");

    message_add(&id, ".%s", which);
    test_metric(id.text, picoseconds, "ns");
}

static void measure_reads(struct wc_trial *trial)
{
    REQUIRE(wc_check(trial, store_plain->name,
                     mismatch_write_and_find(&trial->window, store_plain->store, trial->key)));

    struct latency latency = timing_latency(&trial->window, trial->key);
    REQUIRE(CHECK_EQ(latency.wrong_reads, 0));
    report_latency(trial, "min", latency.minimum);
    report_latency(trial, "median", latency.median);
    report_latency(trial, "p99", latency.percentile_99);
}

TEST(wc_latency, "wc.latency", TEST_PER_GRANT)
{
    wc_each_mapping(wc_open(WC_WINDOW_BYTES), measure_reads);
}
