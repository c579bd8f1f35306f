#include "mm/check/spread.h"

#include "tests/host/expect.h"

static struct spread spread;
static struct phys_range in_use;

static bool claim(paddr_t frame)
{
    for (size_t i = 0; i < spread.count; i++) {
        if (spread.frames[i].value == frame.value)
            return false;
    }
    return !phys_range_overlaps(in_use, (struct phys_range){frame, SPREAD_FRAME_BYTES});
}

static uint64_t varied_in(const struct phys_range *ranges, size_t count)
{
    spread_claim(&spread, ranges, count, claim);
    for (size_t i = 0; i < spread.count; i++) {
        uint64_t frame = spread.frames[i].value;
        size_t holders = 0;

        for (size_t j = 0; j < count; j++)
            holders += frame >= ranges[j].base.value &&
                       frame + SPREAD_FRAME_BYTES <= phys_range_end(ranges[j]);
        assert_int_equal(holders, 1);
        assert_true(frame >= MIB && is_aligned(frame, SPREAD_FRAME_BYTES));
    }
    return spread_varied_bits(&spread);
}

CASE(every_bit_that_ram_has_is_varied_around_what_is_in_use)
{
    const struct phys_range ranges[] = {{{4 * KIB}, 2 * GIB - 12 * KIB}, {{4 * GIB}, 2 * GIB}};

    in_use = (struct phys_range){{0}, 40 * MIB};
    assert_int_equal(varied_in(ranges, 2), BITS(30, 16) | BIT(32));
}

CASE(a_second_socket_far_away_adds_its_bits)
{
    const struct phys_range ranges[] = {{{2 * GIB}, GIB}, {{BIT(46) + BIT(40)}, GIB}};

    in_use = (struct phys_range){0};
    assert_int_equal(varied_in(ranges, 2), BITS(29, 16) | BIT(31) | BIT(40) | BIT(46));
}

CASE(a_machine_with_nothing_free_gives_nothing)
{
    const struct phys_range ranges[] = {{{0}, 640 * KIB}, {{MIB + 4 * KIB}, 8 * KIB}, {{GIB}, GIB}};

    in_use = ranges[2];
    varied_in(ranges, 3);
    assert_int_equal(spread.count, 0);
    varied_in(ranges, 0);
    assert_int_equal(spread.count, 0);
}
