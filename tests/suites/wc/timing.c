/* How fast a granted BAR is from one CPU. Only the data decides the result, and never a time. */
#include <inttypes.h>

#include "drivers/wc/bursts.h"
#include "mm/frames.h"
#include "tests/suites/wc/trial.h"

/* Of the timeout: for each of at most 16 curves; for all long bursts; and with cliffs' repeats. */
#define CURVE_PARTS 64
#define LONG_BURST_PARTS 3
#define CLIFF_PARTS 2

struct speeds {
    const void *image;
    struct deadline long_bursts_end, cliffs_end;
    bool has_cliff;
    /* Of the plain sequence. */
    struct bursts uncached, combining;
};

static void judge_cliff(const struct wc_trial *trial, struct bursts bursts)
{
    struct speeds *speeds = trial->context;
    const struct grant *grant = test_grant();
    struct cliff cliff;

    bursts.deadline = speeds->cliffs_end;

    enum cliff_verdict verdict = bursts_find_cliff(&bursts, &cliff);
    if (verdict == CLIFF_TOO_NOISY || verdict == CLIFF_NO_TIME)
        test_unchecked("a possible cliff in wc.throughput", "%s falls in bursts of %s, but %s",
                       wc_id(trial, "wc.throughput").text, size_text(cliff.foot.bytes).text,
                       verdict == CLIFF_NO_TIME ? "there was no time to measure it again"
                                                : "the CPU is taken away too often to tell");
    if (verdict != CLIFF_CONFIRMED)
        return;
    speeds->has_cliff = true;
    test_warn("window", "cliff",
              "BAR %u of " PCI_ADDRESS_FORMAT ", %s mapping, %s: %" PRIu64
              " MB/s in bursts of %s falls to %" PRIu64 ".%03" PRIu64 " MB/s in bursts of %s",
              grant->bar, PCI_ADDRESS_ARGS(grant->function->address), wc_mapping_name(trial),
              trial->sequence->name, cliff.top.rate / 1000, size_text(cliff.top.bytes).text,
              cliff.foot.rate / 1000, cliff.foot.rate % 1000, size_text(cliff.foot.bytes).text);
}

static void report_curve(const struct wc_trial *trial, const struct bursts *bursts)
{
    struct message curve = wc_curve_start(trial, "wc.throughput", "bytes");
    struct short_text longest = size_text(bursts_longest(bursts));

    for (size_t i = 0; i < bursts->count; i++)
        wc_curve_add(&curve, bursts->points[i].bytes, bursts->points[i].rate);
    log_note("%s", curve.text);
    if (bursts_longest(bursts) == trial->window.range.bytes)
        return;
    log_note("%s mapping, %s: there was no time for bursts of over %s", wc_mapping_name(trial),
             trial->sequence->name, longest.text);
    /* Uncached stores are too slow for the longest bursts on any real link. */
    if (trial->type == PAGE_WC)
        test_unchecked("the longest bursts of wc.throughput",
                       "%s had time for %s of %s; a longer --timeout covers more",
                       trial->sequence->name, longest.text,
                       size_text(trial->window.range.bytes).text);
}

static void measure_bursts(struct wc_trial *trial)
{
    struct speeds *speeds = trial->context;
    struct bursts bursts = {.window = &trial->window,
                            .store = trial->sequence->store,
                            .key = trial->key,
                            .image = speeds->image,
                            .budget_us = test_options()->timeout_us / CURVE_PARTS,
                            .deadline = speeds->long_bursts_end};

    bursts_measure(&bursts);
    /* A rate means nothing unless the data arrived. */
    if (!trial->window.is_write_only &&
        !wc_check(trial, trial->sequence->name, bursts_check(&bursts)))
        return;
    report_curve(trial, &bursts);
    if (!speeds->has_cliff)
        judge_cliff(trial, bursts);

    /* Wide stores are fast even uncached, so only the plain ones show what the mapping adds. */
    if (trial->sequence == store_plain)
        *(trial->type == PAGE_WC ? &speeds->combining : &speeds->uncached) = bursts;
}

/* In thousandths, for the longest of the short bursts that both mappings had time for. */
static uint64_t ratio_of(const struct speeds *speeds)
{
    size_t last = min_u64(speeds->uncached.count, speeds->combining.count) - 1;

    while (speeds->uncached.points[last].bytes > BURSTS_SHORT_BYTES)
        last--;
    return speeds->combining.points[last].rate * 1000 / speeds->uncached.points[last].rate;
}

static void give_hint(void *argument)
{
    const struct speeds *speeds = argument;
    struct message hint = {0};

    if (speeds->uncached.count && speeds->combining.count) {
        uint64_t thousandths = ratio_of(speeds);

        test_metric("wc.throughput.ratio", thousandths, "x");
        message_add(&hint,
                    "%s is %" PRIu64 ".%02" PRIu64
                    " times as fast as through an uncached mapping, but ",
                    store_plain->name, thousandths / 1000, thousandths % 1000 / 10);
    }
    test_answer("combining", "unknown", "%stiming is only a hint, and in an emulator not even that",
                hint.text);
}

/* A burst's data waits in RAM, of which a small machine gives Plumb little. */
static uint64_t longest_affordable_burst(void)
{
    uint64_t bytes = BURSTS_MAX_BYTES;

    while (bytes > BURSTS_SHORT_BYTES && bytes > frames_free_bytes() / 3 * 2)
        bytes /= 2;
    return bytes;
}

TEST(wc_throughput, "wc.throughput", TEST_PER_GRANT)
{
    uint64_t limit = longest_affordable_burst(), timeout_us = test_options()->timeout_us;
    struct wc_trial *trial = wc_open_for_writes(limit);
    struct speeds *speeds = test_alloc(sizeof(*speeds), test_page_bytes());
    uint64_t *image = test_alloc(trial->window.range.bytes, test_page_bytes());

    *speeds = (struct speeds){.image = image,
                              .long_bursts_end = deadline_in_us(timeout_us / LONG_BURST_PARTS),
                              .cliffs_end = deadline_in_us(timeout_us / CLIFF_PARTS)};
    test_defer(give_hint, speeds);
    trial->context = speeds;
    window_draw(&trial->window, trial->key, 0, image, trial->window.range.bytes);
    wc_each_sequence(trial, measure_bursts);
    if (limit < min_u64(test_grant()->range.bytes, BURSTS_MAX_BYTES))
        test_unchecked("the longest bursts of wc.throughput", "Plumb has RAM for only %s of data",
                       size_text(limit).text);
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
    REQUIRE(wc_check(trial, "a timed read", latency.mismatch));
    report_latency(trial, "min", latency.minimum);
    report_latency(trial, "median", latency.median);
    report_latency(trial, "p99", latency.percentile_99);
}

TEST(wc_latency, "wc.latency", TEST_PER_GRANT)
{
    wc_each_mapping(wc_open(WC_WINDOW_BYTES), measure_reads);
}
