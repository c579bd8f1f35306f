#include "mm/check/spread.h"

struct search {
    struct spread *spread;
    const struct phys_range *ranges;
    size_t range_count;
    spread_claimer *claim;
    bool from_top;
};

static bool holds(struct phys_range range, uint64_t frame)
{
    return frame >= max_u64(range.base.value, MIB) && frame < phys_range_end(range) &&
           phys_range_end(range) - frame >= SPREAD_FRAME_BYTES;
}

static bool take(const struct search *search, struct phys_range range, uint64_t frame)
{
    struct spread *spread = search->spread;

    if (spread->count == SPREAD_MAX_FRAMES || !holds(range, frame) || !search->claim(paddr(frame)))
        return false;
    spread->frames[spread->count++] = paddr(frame);
    return true;
}

/* Goes into the range in steps that double, as some may have been allocated meanwhile. */
static bool take_within(const struct search *search, struct phys_range range, uint64_t bit,
                        uint64_t value)
{
    uint64_t first = align_up(max_u64(range.base.value, MIB), SPREAD_FRAME_BYTES);
    uint64_t last = align_down(phys_range_end(range), SPREAD_FRAME_BYTES) - SPREAD_FRAME_BYTES;

    for (uint64_t step = 0; step < range.bytes; step = step ? 2 * step : SPREAD_FRAME_BYTES) {
        uint64_t frame = search->from_top ? last - step : first + step;

        if ((frame & bit) != value)
            frame = align_down(frame, bit) + (search->from_top ? -SPREAD_FRAME_BYTES : bit);
        if (take(search, range, frame))
            return true;
    }
    return false;
}

static bool take_any(const struct search *search, uint64_t bit, uint64_t value)
{
    for (size_t i = 0; i < search->range_count; i++) {
        size_t index = search->from_top ? search->range_count - 1 - i : i;

        if (take_within(search, search->ranges[index], bit, value))
            return true;
    }
    return false;
}

static void take_star(const struct search *search)
{
    if (!take_any(search, 0, 0))
        return;

    uint64_t centre = search->spread->frames[search->spread->count - 1].value;
    uint64_t end = phys_range_end(search->ranges[search->range_count - 1]);

    for (uint64_t bit = SPREAD_FRAME_BYTES; bit && bit < end; bit *= 2) {
        bool taken = false;

        for (size_t i = 0; i < search->range_count && !taken; i++)
            taken = take(search, search->ranges[i], centre ^ bit);
        if (!(spread_varied_bits(search->spread) & bit))
            take_any(search, bit, ~centre & bit);
    }
}

void spread_claim(struct spread *spread, const struct phys_range *ranges, size_t range_count,
                  spread_claimer *claim)
{
    spread->count = 0;
    take_star(&(struct search){spread, ranges, range_count, claim, .from_top = false});
    take_star(&(struct search){spread, ranges, range_count, claim, .from_top = true});
}

uint64_t spread_varied_bits(const struct spread *spread)
{
    uint64_t varied = 0;

    for (size_t i = 1; i < spread->count; i++)
        varied |= spread->frames[i].value ^ spread->frames[0].value;
    return varied;
}
