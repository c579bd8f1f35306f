#include "drivers/wc/cliff.h"

#define ROUNDS 3
#define MOST_STOLEN_PERCENT 25

/* Longer than several of a scheduler's time slices, and than the period of a CPU quota. */
#define MIN_WATCH_NS 100000000
#define MAX_WATCH_NS 250000000

static bool is_steep(uint64_t top_rate, uint64_t foot_rate)
{
    return foot_rate <= top_rate / CLIFF_FACTOR;
}

bool cliff_find(const struct burst_rate *points, size_t count, struct cliff *cliff)
{
    bool found = false;

    *cliff = (struct cliff){0};
    for (size_t i = 0; i < count; i++) {
        bool is_low = i && is_steep(cliff->top.rate, points[i].rate);

        if (is_low && !found)
            cliff->foot = points[i];
        if (points[i].rate > cliff->top.rate)
            cliff->top = points[i];
        found = is_low;
    }
    return found;
}

/*
 * A busy host lets a short burst finish within one time slice, but interrupts a long one every
 * time. Repeating cannot tell that from a cliff, so each round also watches whether the CPU is
 * taken away.
 */
enum cliff_verdict cliff_confirm(struct cliff *cliff, const struct cliff_meter *meter)
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        cliff->top.rate = meter->rate(meter->context, cliff->top.bytes);
        cliff->foot.rate = meter->rate(meter->context, cliff->foot.bytes);
        if (!cliff->top.rate || !cliff->foot.rate)
            return CLIFF_NO_TIME;
        if (!is_steep(cliff->top.rate, cliff->foot.rate))
            return CLIFF_ABSENT;

        uint64_t burst_ns = cliff->foot.bytes * 1000000 / cliff->foot.rate;
        uint64_t watch_ns = min_u64(max_u64(burst_ns, MIN_WATCH_NS), MAX_WATCH_NS);
        if (meter->stolen_percent(meter->context, watch_ns) > MOST_STOLEN_PERCENT)
            return CLIFF_TOO_NOISY;
    }
    return CLIFF_CONFIRMED;
}
