/* What makes a run a pass: requests, known failures, warnings, limits, soaks and stops. */
#include "tests/harness/cpus.h"
#include "tests/harness/limits.h"
#include "tests/host/harness/harness_run.h"

/* Long beside the real time that the cases take, and short of the timeout. */
#define STEP_US UINT64_C(50000000)

static void skips(void)
{
    test_skip("no such thing");
}

static void fails(void)
{
    test_fail("it broke");
}

static void choose_all(void)
{
    for (size_t i = 0; i < RUN_MAX_CASES; i++)
        cases[i].chosen = true;
}

CASE(a_run_in_which_no_chosen_test_could_run_fails)
{
    choose_all();
    RUN(skips, passes, skips);
    EXPECT("verdict=pass pass=1 fail=0 skip=2");
    RUN(skips, skips);
    EXPECT("\nok 1 a # SKIP",
           "# FAIL none of the chosen tests could run: no such thing\nnot ok 2 b", "verdict=fail");

    /* A test that another option brought in does not make up for them. */
    cases[1].chosen = false;
    RUN(skips, passes);
    EXPECT("not ok 1 a", "verdict=fail");
}

CASE(each_grant_must_be_used_by_some_test)
{
    run.grants.bars =
        (struct grant[]){{board_add(0x101, 0, 0), .bar = 2}, {board_add(0x102, 0, 0), .bar = 4}};
    run.grants.bar_count = 2;
    for (size_t i = 0; i < 4; i++) {
        tests[i].cases = TEST_PER_GRANT;
        cases[i].grant = i % 2;
    }
    RUN(passes, skips, skips, skips);
    EXPECT("\nok 2 b # SKIP", "\nok 3 c # SKIP", "FAIL no test could use BAR 4 of 0001:02:00.0",
           "not ok 4 d");
    RUN(test_end_dry_run, test_end_dry_run, skips, skips);
    EXPECT("verdict=pass");
}

CASE(a_network_that_was_asked_for_must_be_used)
{
    strcpy(cases[1].name, "net.b");
    RUN(passes, skips);
    EXPECT("verdict=pass");
    run.network_wanted = true;
    RUN(passes, skips);
    EXPECT("FAIL no test could use the network", "not ok 2 net.b");
}

CASE(a_required_test_may_not_skip_even_if_it_is_known)
{
    cases[1].required = cases[1].known = true;
    RUN(passes, skips);
    EXPECT("FAIL this test is required, but could not run: no such thing\nnot ok 2 b");
}

CASE(a_known_failure_is_shown_and_counted_apart)
{
    options.known.count = 1;
    cases[0].known = cases[1].known = true;
    RUN(fails, passes);
    EXPECT("# FAIL it broke\nok 1 a # XFAIL it broke\n", "# known: b passed", "\nok 2 b\n",
           "verdict=pass pass=1 fail=0 skip=0 known=1\n");
    RUN(fails, passes, fails);
    EXPECT("not ok 3 c", "verdict=fail pass=1 fail=1 skip=0 known=1\n");
}

static void keeps_a_lock(void)
{
    cpu_self()->locks_held = 1;
    fails();
}

CASE(a_failure_that_ends_the_run_is_never_excused)
{
    cases[0].known = true;
    RUN(keeps_a_lock, passes);
    EXPECT("not ok 1 a", "ok 2 b # SKIP", "verdict=fail");
}

static void warns(void)
{
    test_warn("thing", "kind", "it is odd");
    passes();
}

CASE(a_warning_fails_only_a_strict_run)
{
    RUN(warns);
    EXPECT("# WARN thing kind: it is odd\nok 1 a");
    options.strict = true;
    RUN(warns, passes);
    EXPECT("# FAIL --strict: thing kind: it is odd\nnot ok 1 a", "\nok 2 b");
}

static void starts_cpus(void)
{
    test_start_cpus();
    passes();
}

CASE(cpus_that_cannot_be_started_cost_one_warning)
{
    machine.smp_unavailable = "no way";
    RUN(starts_cpus, starts_cpus);
    assert_int_equal(times_logged("CPUs are listed, but only the boot CPU is tested: no way"), 1);
}

static void measures(void)
{
    test_metric("m.fast", 1500, "ns");
    test_metric("m.slow", 9000, "ns");
    passes();
}

static void tells_breaches(void)
{
    for (size_t i = 0; i < options.limit_count; i++)
        EVENT("%zu [%s]", i, limits_take_breach(i).text);
    passes();
}

CASE(a_metric_must_be_measured_and_within_its_limit)
{
    options.limits = (struct metric_limit[]){{"a", "m.*", false, 1500000},
                                             {"b", "m.*", false, 1500001},
                                             {"c", "m.*", true, 9000000},
                                             {"d", "m.*", true, 1499999},
                                             {"e", "other", true, 1}};
    options.limit_count = 5;
    RUN(measures, tells_breaches);
    EXPECT("@0 []", "@1 [--min=b: m.fast is 1.500 ns]", "@2 []",
           "@3 [--max=d: m.fast is 1.500 ns; 1 more are outside the limit]",
           "@4 [--max=e: no such metric was measured]");
}

static void shows_its_work(void)
{
    test_detail("a detail");
    log_note("a finding");
    test_notes_are_details();
    log_note("a backtrace");
    test_warn("x", "y", "a warning");
    test_fail("it broke");
    log_note("its evidence");
}

CASE(a_default_run_shows_findings_and_chosen_tests_show_details_too)
{
    RUN(shows_its_work);
    EXPECT("# RUN a\n# a finding\n# WARN x y: a warning\n# FAIL it broke\n# its evidence\n");
    options.run.count = 1;
    RUN(shows_its_work);
    EXPECT("# RUN a\n# a detail\n# a finding\n# a backtrace\n");
}

CASE(the_end_says_what_was_not_checked)
{
    strcpy(cases[0].name, "x.a");
    strcpy(cases[1].name, "x.b");
    run.plan.left_out = 7;
    RUN(skips, skips, passes, passes, skips);
    EXPECT("ok 5 e # SKIP no such thing\n# TIME first=1 ms=0,0,0,0,0\n"
           "# not checked: x.*, e: no such thing\n"
           "# not checked: 7 other tests: left out by --run or --skip\n"
           "# PLUMB END");
}

CASE(the_first_failure_can_end_the_run)
{
    options.stop_on_fail = true;
    options.repeat = 2;
    cases[0].known = true;
    RUN(fails, fails, passes);
    EXPECT("ok 1 a # XFAIL", "not ok 2 b", "ok 3 c # SKIP --stop-on-fail ended the run at b",
           "ok 6 c.round2 # SKIP", "verdict=fail");
}

static const char *pressed;

static const char *read_key(void)
{
    const char *key = pressed;

    pressed = NULL;
    return key;
}

static void is_interrupted(void)
{
    pressed = "Esc";
    for (unsigned i = 0; i < 100; i++) {
        host_clock_skew_ns += STEP_US * 1000;
        test_progress(i, 100);
    }
    EVENT("went on");
    passes();
}

CASE(a_key_cuts_the_run_short_and_that_is_no_pass)
{
    run.stop_key = read_key;
    pressed = "Ctrl-C";
    cases[1].known = true;
    RUN(passes, is_interrupted, passes);
    EXPECT("\nok 1 a\n", "FAIL the run was cut short by Esc\nnot ok 2 b",
           "ok 3 c # SKIP the run was cut short by Esc", "verdict=fail");
    EXPECT_NO("went on");
}

static void fails_now_and_then(void)
{
    log_note("chatter");
    test_warn("thing", "kind", "in every round");
    host_clock_skew_ns += STEP_US * 1000;
    CHECK(test_round() % 10 != 7, "with seed %d", (int)test_seed());
}

CASE(a_soak_has_one_result_for_each_test_and_repeats_no_notes)
{
    options.seed = 100;
    options.soak_us = 50 * STEP_US - STEP_US / 2;
    RUN(fails_now_and_then, skips, passes);
    EXPECT("1..3\n", "# SOAK a rounds=50 failures=5\n",
           "with seed 107 (round 8, --seed=107)\nnot ok 1 a", "# SOAK b rounds=0", "ok 2 b # SKIP",
           "# SOAK c rounds=49 failures=0\nok 3 c\n", "pass=1 fail=1 skip=1");
    assert_int_equal(times_logged("chatter"), 1);
    assert_int_equal(times_logged("WARN"), 1);
    assert_int_equal(times_logged("RUN b"), 1);
    assert_int_equal(times_logged("with seed"), 4);

    options.stop_on_fail = true;
    RUN(fails_now_and_then, passes);
    EXPECT("# SOAK a rounds=8 failures=1\n", "# SOAK b rounds=7 failures=0\n");
}

FIXTURE(.setup = run_reset);
