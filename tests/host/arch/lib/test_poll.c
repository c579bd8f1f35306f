#include "arch/lib/poll.h"

#include <stdlib.h>

#include "arch/cpu.h"
#include "tests/host/expect.h"

/* So long that only the test's skew of the clock matters. */
#define HOUR_US UINT64_C(3600000000)

static void pass_an_hour(void)
{
    host_clock_skew_ns += HOUR_US * 1000;
}

CASE(a_wait_pauses_between_rounds_and_ends_with_the_first_round_after_the_deadline)
{
    unsigned rounds = 0;

    host_paused = pass_an_hour;
    POLL (deadline_in_us(5 * HOUR_US / 2)) {
        assert_int_equal(poll.rounds, rounds);
        assert_int_equal(poll.last, rounds++ == 3);
    }
    assert_int_equal(rounds, 4);
}

CASE(a_cpu_that_is_held_up_past_the_deadline_looks_once_more)
{
    unsigned rounds = 0;

    host_paused = abort;
    POLL_SPINNING (deadline_in_us(HOUR_US / 2)) {
        rounds++;
        pass_an_hour();
    }
    assert_int_equal(rounds, 2);
}

CASE(a_deadline_that_has_passed_allows_one_round_and_no_pause)
{
    unsigned rounds = 0;

    POLL_PAUSING (deadline_in_us(0), abort())
        rounds++;
    assert_int_equal(rounds, 1);
}

CASE(even_the_last_round_can_extend_the_wait)
{
    unsigned rounds = 0;

    host_paused = pass_an_hour;
    POLL (deadline_in_us(0)) {
        if (rounds++ == 0)
            poll_extend(&poll, deadline_in_us(3 * HOUR_US / 2));
    }
    assert_int_equal(rounds, 3);
}
