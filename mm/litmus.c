#include "mm/litmus.h"

#include <string.h>

#include "arch/cpu.h"
#include "arch/lib/random.h"

/* Some microseconds: longer than a cache line takes between sockets, shorter than a time slice. */
#define LONG_WAIT_SPINS 20000
#define AWAKE_US 1000

struct player {
    struct litmus *litmus;
    struct litmus_seat *seat;
    uint64_t meetings;
    struct random random;
};

static void add_trial(struct litmus *litmus, const struct ordering *ordering)
{
    for (size_t i = 0; i < litmus->trial_count; i++) {
        if (litmus->trials[i].ordering == ordering)
            return;
    }
    if (litmus->trial_count < LITMUS_MAX_TRIALS)
        litmus->trials[litmus->trial_count++] = (struct litmus_trial){.ordering = ordering};
}

void litmus_init(struct litmus *litmus, const struct litmus_shape *shape,
                 enum ordering_family family)
{
    litmus->shape = shape;
    litmus->trial_count = 0;
    if (family == ORDERING_NONE)
        add_trial(litmus, &ordering_plain);
    for (const struct ordering *const *each = orderings; *each; each++) {
        if ((*each)->family != family || !litmus_is_forbidden(shape, *each) ||
            ((*each)->is_available && !(*each)->is_available()))
            continue;
        add_trial(litmus, (*each)->control);
        add_trial(litmus, *each);
    }
}

void litmus_prepare(struct litmus *litmus, uint64_t rounds, struct deadline deadline, uint64_t seed)
{
    litmus->batches = (rounds + LITMUS_BATCH_ROUNDS - 1) / LITMUS_BATCH_ROUNDS;
    litmus->deadline = deadline;
    litmus->seed = seed;
    litmus->stopped = false;
    memset(litmus->cells, 0, sizeof(litmus->cells));
    for (size_t i = 0; i < LITMUS_MAX_THREADS; i++)
        litmus->seats[i].meetings = 0;
}

/* The acquire pairs with the release in meet(). It never pauses, as that would blur the start. */
static bool arrives_soon(const struct litmus_seat *seat, uint64_t meetings)
{
    for (unsigned spin = 0; spin < LONG_WAIT_SPINS; spin++) {
        if (atomic_load_explicit(&seat->meetings, memory_order_acquire) >= meetings)
            return true;
    }
    return false;
}

/*
 * A sleep lets a hypervisor move two CPUs that share one of its cores apart. The spin between
 * sleeps outlasts the other CPU's sleep, or the two might never be awake together.
 */
static bool arrives_at_last(struct litmus *litmus, const struct litmus_seat *seat,
                            uint64_t meetings)
{
    while (!litmus->stopped && !deadline_passed(litmus->deadline)) {
        POLL_SPINNING (deadline_in_us(AWAKE_US)) {
            if (arrives_soon(seat, meetings))
                return true;
        }
        cpu_sleep_briefly();
    }
    return false;
}

/* Waits for the whole group, and counts the long waits. False once the time is up. */
static bool meet(struct player *player, uint64_t *long_waits)
{
    struct litmus *litmus = player->litmus;

    atomic_store_explicit(&player->seat->meetings, ++player->meetings, memory_order_release);
    for (unsigned i = 0; i < litmus->shape->thread_count; i++) {
        if (arrives_soon(&litmus->seats[i], player->meetings))
            continue;
        ++*long_waits;
        if (!arrives_at_last(litmus, &litmus->seats[i], player->meetings))
            return false;
    }
    return true;
}

/* One batch in four has its cells side by side in one cache line. */
static uint32_t *cell_of(struct litmus *litmus, uint64_t layout, enum litmus_cell cell,
                         unsigned round)
{
    return layout % 4 ? litmus->cells[cell][round] : &litmus->cells[0][round][cell];
}

static unsigned role_of(const struct litmus *litmus, uint64_t layout, size_t seat)
{
    return (unsigned)((layout / 4 + seat) % litmus->shape->thread_count);
}

static void touch(const uint32_t *cell)
{
    (void)__atomic_load_n(cell, __ATOMIC_RELAXED);
}

/* Most delays are a few cycles, and some are as long as a cache miss. */
static void delay(uint64_t dice)
{
    for (volatile uint64_t left = (dice & 0xff) >> (dice >> 8 & 7); left; left--)
        continue;
}

static bool play_batch(struct player *player, const struct ordering *ordering, uint64_t layout)
{
    struct litmus *litmus = player->litmus;
    unsigned role = role_of(litmus, layout, (size_t)(player->seat - litmus->seats));
    const struct litmus_access *accesses = litmus->shape->threads[role];
    struct pair_values values = {accesses[0].value, accesses[1].value};
    pair_function *code = litmus_code(litmus->shape, role, ordering);
    uint64_t long_waits = 0;

    for (unsigned round = 0; round < LITMUS_BATCH_ROUNDS; round++) {
        uint32_t *first = cell_of(litmus, layout, accesses[0].cell, round);
        uint32_t *second = cell_of(litmus, layout, accesses[1].cell, round);
        uint64_t dice = random_next(&player->random);

        if (dice & 1)
            touch(first);
        if (dice & 2)
            touch(second);
        if (!meet(player, &long_waits))
            return false;
        delay(dice >> 2);
        player->seat->results[round] = code(first, second, values);
    }
    player->seat->long_waits = long_waits;
    /* Orders this batch's stores, non-temporal ones too, before the meeting that ends it. */
    ordering_drain();
    return true;
}

/* Bit n is set if the shape stores n to the cell. */
static uint64_t stored_values(const struct litmus_shape *shape, enum litmus_cell cell)
{
    uint64_t values = 0;

    for (unsigned i = 0; i < 2 * shape->thread_count; i++) {
        const struct litmus_access *access = &shape->threads[i / 2][i % 2];

        if (!access->is_load && access->cell == cell)
            values |= BIT(access->value);
    }
    return values;
}

static bool is_among(uint32_t value, uint64_t values)
{
    return value <= LITMUS_MAX_VALUE && values & BIT(value);
}

/* Counts one round, and clears its cells for the next batch. */
static void judge_round(struct litmus *litmus, struct litmus_trial *trial, uint64_t layout,
                        unsigned round, const uint64_t stored[LITMUS_CELL_COUNT])
{
    const struct litmus_shape *shape = litmus->shape;
    bool is_outcome = true, is_sound = true;

    for (unsigned seat = 0; seat < shape->thread_count; seat++) {
        const struct litmus_access *accesses = shape->threads[role_of(litmus, layout, seat)];
        struct pair_values results = litmus->seats[seat].results[round];

        for (unsigned i = 0; i < 2; i++) {
            uint32_t value = i ? results.second : results.first;

            if (accesses[i].is_load) {
                is_outcome &= value == accesses[i].value;
                is_sound &= is_among(value, stored[accesses[i].cell] | BIT(0));
            }
        }
    }
    for (enum litmus_cell each = 0; each < LITMUS_CELL_COUNT; each++) {
        uint32_t *cell = cell_of(litmus, layout, each, round);

        is_outcome &= !shape->final[each] || *cell == shape->final[each];
        is_sound &= is_among(*cell, stored[each] ? stored[each] : BIT(0));
        if (*cell)
            *cell = 0;
    }
    trial->outcomes += is_outcome;
    trial->corrupt_rounds += !is_sound;
}

static void judge_batch(struct litmus *litmus, struct litmus_trial *trial, uint64_t layout)
{
    uint64_t stored[LITMUS_CELL_COUNT], long_waits = 0;

    for (enum litmus_cell each = 0; each < LITMUS_CELL_COUNT; each++)
        stored[each] = stored_values(litmus->shape, each);
    for (unsigned round = 0; round < LITMUS_BATCH_ROUNDS; round++)
        judge_round(litmus, trial, layout, round, stored);
    for (unsigned seat = 0; seat < litmus->shape->thread_count; seat++)
        long_waits += litmus->seats[seat].long_waits;
    trial->rounds += LITMUS_BATCH_ROUNDS;
    /* CPUs that take turns get through two rounds for each wait. */
    trial->concurrent_rounds += LITMUS_BATCH_ROUNDS - min_u64(2 * long_waits, LITMUS_BATCH_ROUNDS);
}

void litmus_play(struct litmus *litmus, unsigned seat)
{
    struct player player = {litmus, &litmus->seats[seat], 0, {random_mix(litmus->seed + seat)}};
    struct random layouts = {litmus->seed};
    uint64_t uncounted = 0;

    for (uint64_t i = 0; i < litmus->batches * litmus->trial_count && !litmus->stopped; i++) {
        struct litmus_trial *trial = &litmus->trials[i % litmus->trial_count];
        uint64_t layout = random_next(&layouts);

        if (!play_batch(&player, trial->ordering, layout) || !meet(&player, &uncounted))
            break;
        if (seat == 0) {
            judge_batch(litmus, trial, layout);
            litmus->stopped = deadline_passed(litmus->deadline);
        }
        if (!meet(&player, &uncounted))
            break;
    }
}
