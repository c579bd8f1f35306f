/*
 * One CPU keeps storing through a page while another unmaps it. Once the invalidation is complete
 * the frame must not change, since an operating system would reuse it at once.
 */
#include <inttypes.h>

#include "arch/io.h"
#include "arch/mmu.h"
#include "tests/harness/cpus.h"
#include "tests/suites/pages.h"

#define ROUNDS 20000
#define LEAST_ROUNDS 100
#define ENOUGH_FAILURES 10
#define CONTROL_PERIOD 64
#define ANSWER_LIMIT_US 10000000
#define FINISHED UINT64_MAX

enum way {
    COMPLETE,
    WITHOUT_WORKAROUND,
    NOT_AT_ALL, /* the control */
    WAY_COUNT,
};

static struct race {
    struct mm_mapping page;
    volatile uint64_t *frame;
    uint64_t rounds[WAY_COUNT], late[WAY_COUNT];

    /* Each holds the number of the latest round that has got so far. */
    _Atomic uint64_t started, recalled, ended;
} race;

static void store_until_recalled(void *round)
{
    for (uint64_t value = 1; race.recalled < *(uint64_t *)round; value++)
        mmio_write64(race.page.start, value);
}

static void write_in_rounds(void *unused)
{
    struct fault fault;

    (void)unused;
    for (;;) {
        uint64_t round = race.ended;

        POLL (deadline_in_us(ANSWER_LIMIT_US)) {
            if (race.started != round)
                break;
        }
        round = race.started;
        if (round == FINISHED || round == race.ended)
            return;
        /* Discards a walk that began before the page was mapped, which would fault at once. */
        mmu_publish();
        if (cpu_probe(store_until_recalled, &round, &fault) != OK)
            CHECK_EQ(fault.address.value, race.page.start.value);
        /* Releases every store of this round; pairs with the load in run_round(). */
        race.ended = round;
    }
}

static enum error invalidate_once(struct mm_backend *backend, vaddr_t start, uint64_t bytes)
{
    (void)backend;
    return mmu_invalidate_once(start, bytes);
}

static void await_change(const volatile uint64_t *word, uint64_t value, const char *what)
{
    POLL (deadline_in_us(ANSWER_LIMIT_US)) {
        if (*word != value)
            return;
    }
    test_fail("the other CPU did not %s", what);
    test_abandon();
}

static void run_round(enum way way)
{
    static test_invalidator *const invalidators[WAY_COUNT] = {NULL, invalidate_once,
                                                              test_invalidate_nowhere};
    uint64_t round = race.started + 1;

    *race.frame = 0;
    REQUIRE_OK(mm_map(test_space(), &race.page));
    race.started = round;
    await_change(race.frame, 0, "start storing");
    test_use_invalidator(invalidators[way]);
    REQUIRE_OK(mm_unmap(test_space(), race.page.start, race.page.bytes));
    test_use_invalidator(NULL);

    uint64_t last = *race.frame;

    /* Gives a stale translation the time to show. */
    clock_delay_us(1);
    race.recalled = round;
    await_change((const volatile uint64_t *)&race.ended, round - 1, "stop storing");
    race.rounds[way] += race.ended == round;
    race.late[way] += *race.frame != last;
    if (way != COMPLETE)
        REQUIRE_OK(mmu_invalidate(race.page.start, race.page.bytes));
}

static void race_with(struct cpu *cpu, uint64_t rounds, uint64_t limit_us)
{
    struct deadline deadline = deadline_in_us(limit_us);

    race.started = race.recalled = race.ended = 0;
    test_post(cpu, write_in_rounds, NULL);
    for (uint64_t i = 0; i < rounds && (i == 0 || !deadline_passed(deadline)); i++) {
        run_round(COMPLETE);
        if (race.late[COMPLETE] == ENOUGH_FAILURES)
            break;
        if (erratum_is_present(ERRATUM_LATE_STORE))
            run_round(WITHOUT_WORKAROUND);
        if (i % CONTROL_PERIOD == 0)
            run_round(NOT_AT_ALL);
    }
    race.started = FINISHED;
    test_join(cpu);
    REQUIRE(CHECK(!race.late[COMPLETE],
                  "a store by CPU %u landed after its page was unmapped and the invalidation was "
                  "complete, in %" PRIu64 " of %" PRIu64 " rounds",
                  cpu->index, race.late[COMPLETE], race.rounds[COMPLETE]));
}

TEST(order_late_store, "order.late-store")
{
    unsigned others = test_require_cpus() - 1;
    uint64_t bytes = test_page_bytes();
    void *frames = test_alloc(2 * bytes, bytes);
    struct message effect = {0};

    race = (struct race){.page = {test_reserve(2 * bytes, 2 * bytes), identity_paddr(frames), bytes,
                                  PAGE_RAM | PAGE_WRITE, 0},
                         .frame = frames};
    /* A neighbour keeps the table in use: the control must not free what a TLB may point at. */
    REQUIRE_OK(mm_map(test_space(), &(struct mm_mapping){vaddr_add(race.page.start, bytes),
                                                         paddr_add(race.page.target, bytes), bytes,
                                                         PAGE_RAM, 0}));
    test_start_tampering();
    FOR_EACH_OTHER_CPU (cpu) {
        race_with(cpu, ROUNDS / others + 1, test_options()->duration_us / others);
        test_progress(cpu->index, cpu_count);
    }
    (race.late[NOT_AT_ALL] ? test_detail : log_note)(
        "%" PRIu64 " rounds; the control, with no invalidation, saw %s in %" PRIu64 " of %" PRIu64,
        race.rounds[COMPLETE], race.late[NOT_AT_ALL] ? "a late store" : "nothing",
        race.late[NOT_AT_ALL] ? race.late[NOT_AT_ALL] : race.rounds[NOT_AT_ALL],
        race.rounds[NOT_AT_ALL]);
    message_add(&effect,
                "without the workaround, a store landed late in %" PRIu64 " of %" PRIu64 " rounds",
                race.late[WITHOUT_WORKAROUND], race.rounds[WITHOUT_WORKAROUND]);
    if (erratum_is_present(ERRATUM_LATE_STORE))
        test_warn_of_erratum(ERRATUM_LATE_STORE, effect.text);
    if (race.rounds[COMPLETE] < LEAST_ROUNDS)
        test_skip("too few rounds: 2 CPUs rarely ran at once, as on a host with fewer free cores");
}
