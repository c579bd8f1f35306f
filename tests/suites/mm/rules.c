/* The MMU against a model of the architecture's rules. docs/internals/rules.md has the plan. */
#include "tests/suites/rules.h"
#include "tests/suites/pages.h"

#include <inttypes.h>

#include "arch/clock.h"
#include "arch/memory_type.h"
#include "tests/harness/test.h"

#define SAMPLE_GROUPS 160
#define PRODUCT_GROUPS_PER_ROUND 256
#define PART_GROUPS 48
#define PART_GROUP_CASES 64

/* The samples get a quarter of the timeout. The singles and the pairs are never cut short. */
#define SAMPLE_TIME_PARTS 4

/* About as many as a round has, for the progress notes. */
#define ROUND_CASES 200000

static void note_progress(const struct checker *checker)
{
    test_progress(checker->cases, max_u64(ROUND_CASES, checker->cases + 1));
}

static bool sample(struct checker *checker, unsigned groups, unsigned group_cases)
{
    struct deadline deadline = deadline_in_us(test_options()->timeout_us / SAMPLE_TIME_PARTS);

    for (unsigned done = 0; done < groups; done++) {
        if (deadline_passed(deadline)) {
            log_note("time allowed only %u of %u groups of samples", done, groups);
            break;
        }
        if (!sweep_samples(&checker->sweep, 1, group_cases))
            return false;
    }
    return true;
}

/* Each round after the first takes the next stretch of the product. */
static bool walk_product(struct checker *checker)
{
    uint64_t end = test_round() * PRODUCT_GROUPS_PER_ROUND;

    for (uint64_t group = end - PRODUCT_GROUPS_PER_ROUND; group < end; group++) {
        if (!sweep_product(&checker->sweep, group))
            return false;
    }
    log_note("%" PRIu64 " of the product's %" PRIu64 " groups of cases so far", end,
             sweep_product_groups(&checker->sweep));
    return true;
}

static void finish(struct checker *checker)
{
    rules_finish(checker);
    if (!checker->failed)
        test_detail("%" PRIu64 " cases, of which %" PRIu64 " had to fault", checker->cases,
                    checker->refused);
}

TEST(mm_rules, "mm.rules", TEST_PER_FORMAT)
{
    struct checker *checker = rules_start(RULES_CORE);
    const struct rig *rig = checker->rig;

    checker->after_batch = note_progress;
    for (unsigned level = 1; level <= rig->cpu.top_leaf_level; level++) {
        if (!(rig->ram_levels >> level & 1))
            leave_out_page_size(BIT(rig->shifts[level]),
                                rig->regime.uncached_leaf
                                    ? "are tried only uncached and not executable"
                                    : "are tried only uncached");
    }
    if ((test_round() ? walk_product(checker) : sweep_singles(&checker->sweep)) &&
        sweep_pairs(&checker->sweep))
        sample(checker, SAMPLE_GROUPS, SWEEP_GROUP_CASES);
    finish(checker);
}

static void check_part(enum rules_part part)
{
    struct checker *checker = rules_start(part);

    checker->after_batch = note_progress;
    if (sweep_singles(&checker->sweep))
        sample(checker, PART_GROUPS, PART_GROUP_CASES);
    finish(checker);

    const char *advice = checker->rig->cpu.model->guest_width_advice;
    if (checker->failed && part == RULES_WIDTH && advice && cpu_may_be_guest())
        log_note("%s", advice);
}

TEST(mm_rules_width, "mm.rules.width", TEST_PER_FORMAT)
{
    check_part(RULES_WIDTH);
}

TEST(mm_rules_oversized, "mm.rules.oversized", TEST_PER_FORMAT)
{
    check_part(RULES_OVERSIZED);
}

TEST(mm_rules_clean_code, "mm.rules.clean-code", TEST_PER_FORMAT)
{
    check_part(RULES_CLEAN_CODE);
}

TEST(mm_rules_pan_code, "mm.rules.pan-code", TEST_PER_FORMAT)
{
    check_part(RULES_PAN_CODE);
}
