/* The three answers for each granted BAR, from what its tests found. */
#include "tests/host/harness/harness_run.h"

#define FIRST "BAR 0001:02:00.0/2@0x1000+0x200000 "

static int grant_two_bars(void **state)
{
    static struct grant grants[2];
    static const char *const names[] = {"wc.blocks", "wc.effective", "wc.counters", "wc.widths"};
    int status = run_reset(state);

    grants[0] = grants[1] =
        (struct grant){board_add(0x102, 0, 0), 2, 0x1000, .range = {.bytes = 2 * MIB}};
    grants[1].bar = 4;
    run.grants = (struct grants){grants, .bar_count = 2};
    for (size_t i = 0; i < RUN_MAX_CASES; i++) {
        tests[i] = (struct test){.name = names[i % 4], .cases = TEST_PER_GRANT};
        cases[i].grant = i / 4;
    }
    return status;
}

static void reads_back(void)
{
    test_found_data_intact(MIB);
    test_found_data_intact(KIB);
    test_answer("combining", "unknown", "only a device can tell");
    passes();
}

static void finds_wrong_data(void)
{
    test_found_wrong_data("a torn block");
    test_found_wrong_data("another");
    test_fail("a torn block");
}

static void says_yes(void)
{
    test_answer("question", "yes", "good evidence");
    passes();
}

static void says_trapped(void)
{
    test_answer("effective", "trapped", "slow stores");
    test_fail("slow stores");
}

static void crashes(void)
{
    test_fail("a fault");
}

static void skips(void)
{
    test_skip("no counter");
}

CASE(each_bar_gets_three_answers_before_what_was_not_checked)
{
    RUN(reads_back, says_yes, says_yes, passes, reads_back, says_trapped, skips, finds_wrong_data);
    EXPECT("# " FIRST "data-intact=yes: 1 MiB of 2 MiB read back as written\n",
           "\n# " FIRST "type-in-effect=yes: good evidence\n",
           "\n# " FIRST "writes-whole=yes: good evidence\n",
           "/4@0x1000+0x200000 data-intact=no: wc.widths: a torn block\n",
           "type-in-effect=trapped: slow stores\n",
           "writes-whole=unknown: wc.counters skipped: no counter\n",
           "not checked: combining: BAR 0001:02:00.0/4@0x1000+0x200000: wc.counters skipped");
    EXPECT_NO("not checked: memory type");
}

CASE(a_question_that_no_test_took_up_names_the_test_to_run)
{
    RUN(reads_back);
    EXPECT("data-intact=yes", "type-in-effect=unknown: run wc.effective to learn it",
           "writes-whole=unknown: run wc.counters to learn it");
    EXPECT_NO("/4@");
    RUN(passes);
    EXPECT("data-intact=unknown: run wc.patterns");
    run.grants.bars[0].is_write_only = true;
    RUN(passes);
    EXPECT("data-intact=unknown: the grant is write-only");
    options.dry_run = true;
    RUN(test_end_dry_run);
    EXPECT_NO("# BAR");
}

CASE(a_test_that_broke_off_leaves_the_data_in_doubt)
{
    RUN(reads_back, crashes, says_yes, passes);
    EXPECT("data-intact=yes", "type-in-effect=unknown: wc.effective failed: a fault");
    RUN(reads_back, says_yes, says_yes, crashes);
    EXPECT("data-intact=unknown: wc.widths failed: a fault");
}

CASE(a_cards_own_test_gives_no_answer_and_spoils_none)
{
    tests[3].cases = tests[4].cases = TEST_PER_CARD;
    RUN(reads_back, says_yes, says_yes, crashes, passes);
    EXPECT("not ok 4 d", FIRST "data-intact=yes", "verdict=fail");
    EXPECT_NO("/4@");
}

static void is_trapped_in_one_round(void)
{
    (test_round() == 1 ? says_trapped : says_yes)();
}

CASE(the_worst_round_stands)
{
    options.repeat = 3;
    RUN(reads_back, is_trapped_in_one_round);
    EXPECT("type-in-effect=trapped");
    assert_int_equal(times_logged("# BAR"), 3);
}

FIXTURE(.setup = grant_two_bars);
