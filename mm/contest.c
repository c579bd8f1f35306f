#include "mm/contest.h"

#include "arch/cpu.h"

#define BURST_UPDATES 8
#define BURSTS_PER_POLL 64
#define AWAKE_US 1000

static uint64_t width_mask(const struct atomic_form *form)
{
    return UINT64_MAX >> (64 - 8 * min_u64(form->bytes, 8));
}

/* Gives what it added to the word. Where it sets or clears `bit`, nobody else changes that bit. */
static uint64_t update(struct contest *contest, uint64_t bit)
{
    const struct atomic_form *form = contest->form;
    void *word = (void *)contest->word;
    uint64_t seen = contest->word[0];

    switch (form->effect) {
    case ATOMIC_ADDS:
        form->apply(word, bit, 0);
        return bit;
    case ATOMIC_SETS:
        (seen & bit ? form->clear : form->apply)(word, bit, 0);
        return seen & bit ? -bit : bit;
    case ATOMIC_SWAPS:
        return seen + bit - form->apply(word, seen + bit, 0);
    case ATOMIC_COMPARES:
        return form->apply(word, seen + bit, seen) == seen ? bit : 0;
    }
    return 0;
}

/* The counts order nothing: a barrier here would only narrow the race. */
static void burst(struct contest *contest, unsigned seat)
{
    struct contest_seat *own = &contest->seats[seat], *other = &contest->seats[!seat];
    uint64_t before = atomic_load_explicit(&other->bursts, memory_order_relaxed), change = 0;

    for (unsigned i = 0; i < BURST_UPDATES; i++)
        change += update(contest, BIT(seat));
    own->change += change;
    own->rounds += atomic_load_explicit(&other->bursts, memory_order_relaxed) != before;
    atomic_store_explicit(&own->bursts, own->bursts + 1, memory_order_relaxed);
}

void contest_play(struct contest *contest, unsigned seat)
{
    const struct contest_seat *own = &contest->seats[seat];

    while (!deadline_passed(contest->deadline)) {
        uint64_t before = own->rounds;

        POLL_SPINNING (deadline_in_us(AWAKE_US)) {
            for (unsigned i = 0; i < BURSTS_PER_POLL; i++)
                burst(contest, seat);
            if (own->rounds >= contest->wanted_rounds)
                contest->stopped = true;
            if (contest->stopped)
                return;
        }
        /* A sleep lets a hypervisor move two CPUs that share one of its cores apart. */
        if (own->rounds == before)
            cpu_sleep_briefly();
    }
}

uint64_t contest_expected(const struct contest *contest, unsigned half)
{
    if (half && contest->form->bytes <= sizeof(uint64_t))
        return 0;
    return (contest->seats[0].change + contest->seats[1].change) & width_mask(contest->form);
}

uint64_t contest_rounds(const struct contest *contest)
{
    return max_u64(contest->seats[0].rounds, contest->seats[1].rounds);
}
