/* Litmus tests: each forbidden outcome beside its control, on groups that take in every CPU. */
#include "mm/litmus.h"

#include <inttypes.h>

#include "tests/harness/cpus.h"
#include "tests/harness/test.h"

/* For each ordering, and for each quarter of a second of --duration. */
#define ROUNDS 20000
#define ROUNDS_PERIOD_US 250000
#define LEAST_ROUNDS 2000
/* Leaves time for a sleeping CPU to wake. */
#define LEAST_GROUP_US 20000

struct member {
    struct litmus *litmus;
    unsigned seat;
    struct cpu *cpu;
};

static struct member group[LITMUS_MAX_THREADS];

static void play(void *argument)
{
    const struct member *member = argument;

    litmus_play(member->litmus, member->seat);
}

static struct cpu **shuffle_cpus(unsigned count)
{
    struct cpu **order = test_alloc(count * sizeof(struct cpu *), 0);
    unsigned taken = 1;

    order[0] = cpus;
    FOR_EACH_OTHER_CPU (cpu) {
        uint64_t place = random_below(test_random(), taken + 1);

        order[taken++] = order[place];
        order[place] = cpu;
    }
    return order;
}

/* Other CPUs stay idle, so that a host with few cores can run the whole group at once. */
static void run_group(unsigned count)
{
    struct member *own = NULL;

    for (unsigned i = 0; i < count; i++) {
        if (group[i].cpu == cpu_self())
            own = &group[i];
        else
            test_post(group[i].cpu, play, &group[i]);
    }
    if (own)
        play(own);
    for (unsigned i = 0; i < count; i++) {
        if (&group[i] != own)
            test_join(group[i].cpu);
    }
}

static void check_group(const struct litmus *litmus)
{
    struct message names = {0};

    for (unsigned i = 0; i < litmus->shape->thread_count; i++)
        message_add(&names, "%s%u", i ? ", " : "", group[i].cpu->index);
    for (size_t i = 0; i < litmus->trial_count; i++) {
        const struct litmus_trial *trial = &litmus->trials[i];

        CHECK(!trial->corrupt_rounds,
              "with %s, a store was lost or a value came from nowhere, in %" PRIu64 " of %" PRIu64
              " rounds (CPUs %s)",
              trial->ordering->name, trial->corrupt_rounds, trial->rounds, names.text);
        CHECK(!trial->outcomes || !litmus_is_forbidden(litmus->shape, trial->ordering),
              "%s; the architecture forbids that with %s, but it happened in %" PRIu64
              " of %" PRIu64 " rounds (CPUs %s)",
              litmus->shape->outcome, trial->ordering->name, trial->outcomes, trial->rounds,
              names.text);
    }
}

static void conclude(const struct litmus *litmus, unsigned groups)
{
    uint64_t rounds = UINT64_MAX;
    struct message line = {0};

    for (size_t i = 0; i < litmus->trial_count; i++)
        rounds = min_u64(rounds, litmus->trials[i].concurrent_rounds);
    message_add(&line, "%" PRIu64 " rounds of each ordering, in %u group%s of CPUs", rounds, groups,
                groups == 1 ? "" : "s");

    bool a_control_saw_nothing = false;
    for (size_t i = 0; i < litmus->trial_count; i++) {
        const struct litmus_trial *trial = &litmus->trials[i];

        if (litmus_is_forbidden(litmus->shape, trial->ordering))
            continue;
        a_control_saw_nothing |= !trial->outcomes;
        if (trial->outcomes)
            message_add(&line, "; the control, %s, showed the outcome %" PRIu64 " times",
                        trial->ordering->name, trial->outcomes);
        else
            message_add(&line, "; the control, %s, saw nothing, so a lost barrier might not show",
                        trial->ordering->name);
    }
    (a_control_saw_nothing ? log_note : test_detail)("%s", line.text);
    if (rounds < LEAST_ROUNDS)
        test_skip("too few rounds: %u CPUs rarely ran at once, as on a host with fewer free cores",
                  litmus->shape->thread_count);
}

static void run_shape(const struct litmus_shape *shape, enum ordering_family family)
{
    unsigned online = test_require_cpus(), size = shape->thread_count;
    unsigned groups = (online + size - 1) / size;
    uint64_t duration_us = test_options()->duration_us;
    uint64_t rounds = max_u64(duration_us * ROUNDS / ROUNDS_PERIOD_US, 2 * LEAST_ROUNDS);

    /* Every CPU lets a load pass a store, so on a busy host these shapes are worth a wait. */
    if (shape == &litmus_sb || shape == &litmus_r)
        duration_us =
            min_u64(4 * duration_us, max_u64(duration_us, test_options()->timeout_us / 2));
    if (online < size)
        test_skip("this shape needs %u CPUs", size);

    struct litmus *litmus = test_alloc(sizeof(*litmus), 0);
    struct cpu **order = shuffle_cpus(online);

    litmus_init(litmus, shape, family);
    for (unsigned i = 0; i < groups && !test_has_failed(); i++) {
        for (unsigned seat = 0; seat < size; seat++)
            group[seat] = (struct member){litmus, seat, order[(i * size + seat) % online]};
        litmus_prepare(litmus, rounds / groups,
                       deadline_in_us(max_u64(duration_us / groups, LEAST_GROUP_US)),
                       random_next(test_random()));
        run_group(size);
        check_group(litmus);
        test_progress(i, groups);
    }
    conclude(litmus, groups);
}

#define LITMUS_TEST(name, shape, family)               \
    TEST(order_##shape##_##family, name)               \
    {                                                  \
        run_shape(&litmus_##shape, ORDERING_##family); \
    }

LITMUS_TEST("order.2w2w.atomic", 2w2w, ATOMIC)
LITMUS_TEST("order.2w2w.fence", 2w2w, FENCE)
LITMUS_TEST("order.2w2w.one-way", 2w2w, ONE_WAY)
LITMUS_TEST("order.corr", corr, NONE)
LITMUS_TEST("order.iriw.fence", iriw, FENCE)
LITMUS_TEST("order.lb.atomic", lb, ATOMIC)
LITMUS_TEST("order.lb.fence", lb, FENCE)
LITMUS_TEST("order.lb.one-way", lb, ONE_WAY)
LITMUS_TEST("order.mp.atomic", mp, ATOMIC)
LITMUS_TEST("order.mp.fence", mp, FENCE)
LITMUS_TEST("order.mp.one-way", mp, ONE_WAY)
LITMUS_TEST("order.r.atomic", r, ATOMIC)
LITMUS_TEST("order.r.fence", r, FENCE)
LITMUS_TEST("order.s.fence", s, FENCE)
LITMUS_TEST("order.sb.atomic", sb, ATOMIC)
LITMUS_TEST("order.sb.fence", sb, FENCE)
LITMUS_TEST("order.wrc.fence", wrc, FENCE)
