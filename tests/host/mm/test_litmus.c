/* The litmus engine, on the host's own CPU and against orderings that are broken on purpose. */
#include <pthread.h>

#include "mm/litmus.h"
#include "tests/host/expect.h"

#define AMPLE_US 200000000
#define HOST_RUN_US 100000
#define HOST_ROUNDS 50000

static const struct litmus_shape *const shapes[] = {&litmus_mp,   &litmus_sb,  &litmus_lb,
                                                    &litmus_r,    &litmus_s,   &litmus_2w2w,
                                                    &litmus_corr, &litmus_wrc, &litmus_iriw};

static struct litmus litmus;

static void *play(void *seat)
{
    litmus_play(&litmus, (unsigned)(uintptr_t)seat);
    return NULL;
}

static void run(uint64_t rounds, uint64_t limit_us)
{
    pthread_t threads[LITMUS_MAX_THREADS];

    litmus_prepare(&litmus, rounds, deadline_in_us(limit_us), 1);
    for (uintptr_t i = 0; i < litmus.shape->thread_count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, play, (void *)i), 0);
    for (unsigned i = 0; i < litmus.shape->thread_count; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
}

static struct litmus_trial run_one(const struct litmus_shape *shape, struct ordering ordering)
{
    litmus.shape = shape;
    litmus.trials[0] = (struct litmus_trial){.ordering = &ordering};
    litmus.trial_count = 1;
    run(LITMUS_BATCH_ROUNDS, AMPLE_US);
    assert_int_equal(litmus.trials[0].rounds, LITMUS_BATCH_ROUNDS);
    return litmus.trials[0];
}

/* Whether some interleaving gives the outcome, with the threads of `swapped` out of order. */
static bool can_reach(const struct litmus_shape *shape, unsigned swapped, unsigned *steps,
                      uint32_t *cells)
{
    bool done = true, found = false;

    for (unsigned i = 0; i < shape->thread_count && !found; i++) {
        if (steps[i] == 2)
            continue;

        const struct litmus_access *access = &shape->threads[i][steps[i] ^ (swapped >> i & 1)];
        uint32_t before = cells[access->cell];

        done = false;
        if (access->is_load && before != access->value)
            continue;
        cells[access->cell] = access->value;
        steps[i]++;
        found = can_reach(shape, swapped, steps, cells);
        steps[i]--;
        cells[access->cell] = before;
    }
    for (size_t i = 0; i < LITMUS_CELL_COUNT; i++)
        done &= !shape->final[i] || cells[i] == shape->final[i];
    return done || found;
}

CASE(each_outcome_needs_a_reordering_and_one_is_enough)
{
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        unsigned steps[LITMUS_MAX_THREADS] = {0};
        uint32_t cells[LITMUS_CELL_COUNT] = {0};

        assert_false(can_reach(shapes[i], 0, steps, cells));
        for (unsigned thread = 0; thread < shapes[i]->thread_count; thread++) {
            if (shapes[i]->threads[thread][1].cell != LITMUS_SPARE)
                assert_true(can_reach(shapes[i], 1U << thread, steps, cells));
        }
    }
}

CASE(total_store_order_allows_only_the_shapes_with_a_load_after_a_store)
{
    const struct ordering tso = {.ordered_pairs = ALL_PAIRS & ~BIT(PAIR_WR)}, weak = {0};

    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        assert_int_equal(litmus_is_forbidden(shapes[i], &tso),
                         shapes[i] != &litmus_sb && shapes[i] != &litmus_r);
        assert_int_equal(litmus_is_forbidden(shapes[i], &weak), shapes[i] == &litmus_corr);
    }
}

static struct pair_values load_too_early(uint32_t *first, uint32_t *second,
                                         struct pair_values values)
{
    (void)second;
    *first = values.first;
    return (struct pair_values){0};
}

static struct pair_values load_noise(uint32_t *first, uint32_t *second, struct pair_values values)
{
    load_too_early(first, second, values);
    return (struct pair_values){.second = 2};
}

static struct pair_values lose_store(uint32_t *first, uint32_t *second, struct pair_values values)
{
    (void)second;
    (void)values;
    *first = 0;
    return (struct pair_values){.second = 1};
}

CASE(a_load_that_passes_a_store_is_counted)
{
    struct litmus_trial trial =
        run_one(&litmus_sb, (struct ordering){.pairs[PAIR_WR] = load_too_early});

    assert_int_equal(trial.outcomes, LITMUS_BATCH_ROUNDS);
    assert_int_equal(trial.corrupt_rounds, 0);
}

CASE(a_value_from_nowhere_and_a_lost_store_are_counted)
{
    assert_int_equal(
        run_one(&litmus_sb, (struct ordering){.pairs[PAIR_WR] = load_noise}).corrupt_rounds,
        LITMUS_BATCH_ROUNDS);
    assert_int_equal(
        run_one(&litmus_sb, (struct ordering){.pairs[PAIR_WR] = lose_store}).corrupt_rounds,
        LITMUS_BATCH_ROUNDS);
}

CASE(a_cpu_that_never_comes_costs_only_the_deadline)
{
    litmus_init(&litmus, &litmus_sb, ORDERING_FENCE);
    litmus_prepare(&litmus, HOST_ROUNDS, deadline_in_us(1000), 1);
    litmus_play(&litmus, 0);
    assert_int_equal(litmus.trials[0].rounds, 0);
}

/* How many rounds fit depends on the host's load, so only what must never happen is asserted. */
CASE(the_hosts_cpu_shows_no_forbidden_outcome)
{
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        for (enum ordering_family family = 0; family <= ORDERING_ONE_WAY; family++) {
            litmus_init(&litmus, shapes[i], family);
            run(HOST_ROUNDS, HOST_RUN_US);
            for (const struct litmus_trial *trial = litmus.trials;
                 trial < litmus.trials + litmus.trial_count; trial++) {
                if (trial->outcomes)
                    print_message("%.16s, %s: %lu of %lu\n", shapes[i]->outcome,
                                  trial->ordering->name, trial->outcomes, trial->rounds);
                assert_int_equal(trial->corrupt_rounds, 0);
                assert_false(trial->outcomes && litmus_is_forbidden(shapes[i], trial->ordering));
            }
        }
    }
}
