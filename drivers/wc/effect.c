#include "drivers/wc/effect.h"

#include <inttypes.h>
#include <string.h>

#include "arch/lib/sort.h"

/* In thousandths. Published gains run from 45 to 270; docs/internals/effective.md has them. */
#define GAIN_FOR_YES 8000
#define GAIN_FOR_NO 2000
#define LEAST_MISS_COST 3000
#define LEAST_UNCACHED_COST 4000
#define LEAST_SPLIT_COST 1250

struct quartiles {
    uint64_t lower, median, upper;
};

static struct quartiles quartiles_of(const uint64_t ns[EFFECT_ROUNDS])
{
    uint64_t sorted[EFFECT_ROUNDS];

    memcpy(sorted, ns, sizeof(sorted));
    sort(sorted, EFFECT_ROUNDS, sizeof(sorted[0]), sort_compare_u64);
    return (struct quartiles){sorted[EFFECT_ROUNDS / 4], sorted[EFFECT_ROUNDS / 2],
                              sorted[EFFECT_ROUNDS - 1 - EFFECT_ROUNDS / 4]};
}

/* A time may be a tick too short, which widens the bounds. */
static struct effect_ratio ratio_of(const uint64_t *slow_ns, const uint64_t *fast_ns,
                                    uint64_t tick_ns)
{
    struct quartiles slow = quartiles_of(slow_ns), fast = quartiles_of(fast_ns);

    return (struct effect_ratio){
        .median = slow.median * 1000 / max_u64(fast.median, 1),
        .low = slow.lower * 1000 / max_u64(fast.upper + tick_ns, 1),
        .high = (slow.upper + tick_ns) * 1000 / max_u64(fast.lower, 1),
    };
}

static struct effect_ratio compare(const struct effect_times *times, enum effect_burst burst,
                                   enum effect_series slow, enum effect_series fast)
{
    return ratio_of(times->ns[burst][slow], times->ns[burst][fast], times->tick_ns);
}

static void add_tenths(struct message *text, uint64_t thousandths, const char *after)
{
    message_add(text, "%" PRIu64 ".%" PRIu64 "%s", thousandths / 1000, thousandths / 100 % 10,
                after);
}

static void add_gain(struct message *text, struct effect_ratio gain)
{
    message_add(text, "combining stores are ");
    add_tenths(text, gain.median, " times as fast as uncached ones (");
    add_tenths(text, gain.low, " to ");
    add_tenths(text, gain.high, ")");
}

/* A machine that fails either control shows no gain however sound it is. */
static bool controls_hold(const struct effect_times *times, struct message *why)
{
    if (ratio_of(times->flushed_ns, times->cached_ns, times->tick_ns).low < LEAST_MISS_COST)
        message_add(why, "flushing a cache line does not slow its load, as in an emulator, so "
                         "timing shows nothing; run this on hardware");
    else if (compare(times, EFFECT_LONG, EFFECT_UNCACHED, EFFECT_RAM).low < LEAST_UNCACHED_COST)
        message_add(why, "uncached stores are about as fast as those to RAM, as when a hypervisor "
                         "backs the BAR with RAM; grant a physical card's BAR");
    return !why->text[0];
}

struct effect_verdict effect_judge(const struct effect_times *times)
{
    struct effect_verdict verdict = {
        .gain = compare(times, EFFECT_LONG, EFFECT_UNCACHED, EFFECT_COMBINING)};
    bool alike = true, has_gain = false;

    verdict.controls_held = controls_hold(times, &verdict.evidence);
    if (!verdict.controls_held)
        return verdict;
    for (enum effect_burst burst = 0; burst < EFFECT_BURST_COUNT; burst++) {
        struct effect_ratio gain = compare(times, burst, EFFECT_UNCACHED, EFFECT_COMBINING);
        struct effect_ratio split = compare(times, burst, EFFECT_SPLIT, EFFECT_COMBINING);

        if (gain.low >= GAIN_FOR_YES && split.low >= LEAST_SPLIT_COST) {
            verdict.effect = EFFECT_YES;
            add_gain(&verdict.evidence, gain);
            if (burst == EFFECT_SHORT)
                message_add(&verdict.evidence, " in short bursts; the device limits long ones");
            return verdict;
        }
        has_gain |= gain.low >= GAIN_FOR_YES;
        /* A fence that costs that much had merged stores to separate. */
        alike &= gain.high < GAIN_FOR_NO && split.low < GAIN_FOR_NO;
        /* A clock that is slow to read makes all short bursts alike, even those to RAM. */
        alike &= compare(times, burst, EFFECT_UNCACHED, EFFECT_RAM).low >= LEAST_UNCACHED_COST;
    }
    verdict.no_gain = alike;
    add_gain(&verdict.evidence, verdict.gain);
    if (alike && !times->uncached_stores_overlap)
        verdict.effect = EFFECT_NO;
    else if (alike)
        message_add(&verdict.evidence, ", but this CPU may overlap uncached stores");
    else if (has_gain)
        message_add(&verdict.evidence, ", but a fence within each block did not slow them");
    else
        message_add(&verdict.evidence, ", which is neither clearly a gain nor clearly none");
    if (verdict.effect == EFFECT_UNKNOWN)
        message_add(&verdict.evidence, "; a count of writes can tell: see wc.counters");
    return verdict;
}

const char *effect_name(enum effect effect)
{
    static const char *const names[] = {[EFFECT_UNKNOWN] = "unknown",
                                        [EFFECT_NO] = "no",
                                        [EFFECT_YES] = "yes",
                                        [EFFECT_TRAPPED] = "trapped"};

    return names[effect];
}
