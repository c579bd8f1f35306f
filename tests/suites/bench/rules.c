/* The time for one of mm.rules' samples: choosing it, its entries, its accesses, the comparison. */
#include "tests/suites/rules.h"

#include "arch/clock.h"
#include "tests/suites/bench.h"

/* Few enough for the timeout on a clock that counts instructions. */
#define GROUPS 64

static uint64_t measure(void *context)
{
    struct checker *checker = context;
    uint64_t start = clock_ticks();

    if (!sweep_samples(&checker->sweep, GROUPS, SWEEP_GROUP_CASES) || !checker_flush(checker)) {
        rules_finish(checker);
        test_abandon();
    }
    return clock_ticks() - start;
}

TEST(bench_rules, "bench.rules")
{
    struct checker *checker = rules_start(RULES_CORE);

    bench_report("bench.rules", GROUPS * SWEEP_GROUP_CASES, measure, checker);
    rules_finish(checker);
}
