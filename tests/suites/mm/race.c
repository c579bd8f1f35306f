/* The walker's accessed and dirty updates, against another CPU's atomic changes of the entry. */
#include "mm/check/race.h"

#include <inttypes.h>

#include "arch/clock.h"
#include "arch/mmu.h"
#include "tests/harness/cpus.h"
#include "tests/suites/mm/sandbox.h"

#define ROUNDS 10000
#define ROUNDS_PER_ENTRY 500
#define TIME_LIMIT_US 500000
#define LEAVE_LIMIT_US 5000000

static void read_tracked_usage(void *usage)
{
    *(unsigned *)usage = mmu_tracked_usage();
}

static bool tracks(struct cpu *cpu, unsigned usage)
{
    static unsigned tracked;

    test_on_cpu(cpu, read_tracked_usage, &tracked);
    return tracked & usage;
}

static struct cpu *next_walker(struct cpu *cpu, unsigned usage)
{
    for (unsigned i = 0; i < cpu_count; i++) {
        cpu = next_partner(cpu);
        if (tracks(cpu, usage))
            return cpu;
    }
    test_skip("no other CPU sets that bit by itself");
}

static void run_race(unsigned usage)
{
    struct race *race = test_alloc(sizeof(*race), _Alignof(struct race));
    struct cpu *walker = NULL;

    test_require_cpus();
    if (usage == PAGE_WAS_WRITTEN && erratum_is_present(ERRATUM_DIRTY_UPDATE))
        test_warn_of_erratum(ERRATUM_DIRTY_UPDATE, "those cores' dirty bits are not tested");
    if (erratum_is_present(ERRATUM_STRAY_USAGE))
        test_warn_of_erratum(ERRATUM_STRAY_USAGE, "the clearing of an entry is not raced");
    race->sandbox = test_sandboxes(1);
    race->usage = usage;

    struct deadline deadline = deadline_in_us(TIME_LIMIT_US);
    while (race->raced < ROUNDS && !deadline_passed(deadline)) {
        walker = next_walker(walker, usage);
        if (!race_prepare(race))
            continue;
        REQUIRE_OK(smp_post(walker, race_walk, race));
        race_swap(race, race->raced + ROUNDS_PER_ENTRY, deadline);
        REQUIRE_OK(smp_wait(walker, deadline_in_us(LEAVE_LIMIT_US)));
        require_no_finding(&race->finding);
        test_progress(race->raced, ROUNDS);
    }
    if (race->raced < ROUNDS)
        test_skip("the CPUs ran at once in only %" PRIu64 " of %d rounds; do they share a core?",
                  race->raced, ROUNDS);
}

TEST(mm_shootdown_accessed_race, "mm.shootdown.accessed-race")
{
    run_race(PAGE_WAS_ACCESSED);
}

TEST(mm_shootdown_dirty_race, "mm.shootdown.dirty-race")
{
    run_race(PAGE_WAS_WRITTEN);
}
