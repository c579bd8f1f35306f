/* The contest over one word, with the host's own atomic instructions and with broken ones. */
#include <pthread.h>

#include "mm/contest.h"
#include "tests/host/expect.h"

#define RUN_US 5000

static struct contest contest;

static void *play_second_seat(void *unused)
{
    contest_play(&contest, 1);
    return unused;
}

static bool adds_up(void)
{
    return contest.word[0] == contest_expected(&contest, 0) &&
           contest.word[1] == contest_expected(&contest, 1);
}

CASE(the_host_loses_no_update)
{
    for (const struct atomic_form *form = atomic_forms; form->name; form++) {
        pthread_t rival;

        if (form->is_available && !form->is_available())
            continue;
        contest = (struct contest){form, 1000, .deadline = deadline_in_us(RUN_US)};
        assert_int_equal(pthread_create(&rival, NULL, play_second_seat, NULL), 0);
        contest_play(&contest, 0);
        assert_int_equal(pthread_join(rival, NULL), 0);
        if (!adds_up())
            fail_msg("%s of %u bytes", form->name, form->bytes);
    }
}

static const struct atomic_form *sound;
static unsigned calls;

/* As if another CPU wrote a stale copy back over the first update. */
static uint64_t lose_the_first(void *word, uint64_t operand, uint64_t expected)
{
    uint64_t result = sound->apply(word, operand, expected);

    if (calls++ == 0)
        contest.word[0] = contest.word[1] = 0;
    return result;
}

CASE(one_lost_update_shows_in_every_form)
{
    for (sound = atomic_forms; sound->name; sound++) {
        struct atomic_form broken = *sound;

        if (sound->is_available && !sound->is_available())
            continue;
        broken.apply = lose_the_first;
        calls = 0;
        contest = (struct contest){&broken, 0, .deadline = deadline_in_us(200000000)};
        contest_play(&contest, 0);
        if (adds_up())
            fail_msg("%s of %u bytes", sound->name, sound->bytes);
    }
}

CASE(no_round_counts_without_a_rival)
{
    contest = (struct contest){atomic_forms, 1, .deadline = deadline_in_us(RUN_US)};
    contest_play(&contest, 0);
    assert_int_equal(contest_rounds(&contest), 0);
    assert_true(adds_up());
}
