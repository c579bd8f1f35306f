/* Each atomic instruction in each width, with two CPUs fighting over one word. */
#include <inttypes.h>

#include "mm/contest.h"
#include "tests/harness/cpus.h"
#include "tests/harness/test.h"

/* For each form. */
#define ROUNDS 2000
#define LEAST_ROUNDS 200
/* Leaves time for a sleeping CPU to wake. */
#define CONTEST_US 20000
/* On a busy host, the forms with too few rounds are tried again for this many --durations. */
#define PATIENCE 4

static struct contest contest;

static void play_second_seat(void *unused)
{
    (void)unused;
    contest_play(&contest, 1);
}

static void ask_whether_available(void *argument)
{
    const struct atomic_form **form = argument;

    if ((*form)->is_available && !(*form)->is_available())
        *form = NULL;
}

static bool is_available_with(const struct atomic_form *form, struct cpu *rival)
{
    ask_whether_available(&form);
    contest.form = form;
    if (form && form->is_available)
        test_on_cpu(rival, ask_whether_available, &contest.form);
    return contest.form;
}

static uint64_t contend(const struct atomic_form *form, struct cpu *rival)
{
    contest = (struct contest){form, ROUNDS, .deadline = deadline_in_us(CONTEST_US)};
    test_post(rival, play_second_seat, NULL);
    contest_play(&contest, 0);
    test_join(rival);
    for (unsigned half = 0; half < COUNT_OF(contest.word); half++)
        REQUIRE(CHECK(contest.word[half] == contest_expected(&contest, half),
                      "an update was lost with %s on a word of %u bits: expected 0x%" PRIx64
                      ", actual 0x%" PRIx64 " (CPUs %u, %u)",
                      form->name, 8 * form->bytes, contest_expected(&contest, half),
                      contest.word[half], cpu_self()->index, rival->index));
    return contest_rounds(&contest);
}

static struct cpu *next_rival(struct cpu *cpu)
{
    do
        cpu = cpu->next ? cpu->next : cpus[0].next;
    while (!smp_is_online(cpu));
    return cpu;
}

TEST(order_atomics, "order.atomics")
{
    unsigned others = test_require_cpus() - 1, forms = 0, tried = 0;
    uint64_t fewest = UINT64_MAX;
    struct deadline patience = deadline_in_us(
        min_u64(PATIENCE * test_options()->duration_us, test_options()->timeout_us / 2));
    struct cpu *rival = cpus;

    while (atomic_forms[forms].name)
        forms++;
    /* The other CPUs take turns, from one that the seed chooses. */
    for (uint64_t skipped = random_below(test_random(), others); skipped--;)
        rival = next_rival(rival);
    for (unsigned i = 0; i < forms; i++) {
        uint64_t rounds = 0;

        rival = next_rival(rival);
        if (!is_available_with(&atomic_forms[i], rival))
            continue;
        do
            rounds += contend(&atomic_forms[i], rival);
        while (rounds < LEAST_ROUNDS && !deadline_passed(patience));
        tried++;
        fewest = min_u64(fewest, rounds);
        test_progress(i, forms);
    }
    test_detail("%" PRIu64 " rounds or more of each of %u forms", fewest, tried);
    if (fewest < LEAST_ROUNDS)
        test_skip("too few rounds: 2 CPUs rarely ran at once, as on a host with fewer free cores");
}
