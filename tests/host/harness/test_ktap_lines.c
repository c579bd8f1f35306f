#include "tests/harness/ktap.h"

#include "tests/host/expect.h"

static void begin(uint64_t planned)
{
    expect_fresh_log();
    ktap_begin(planned);
}

CASE(results_are_numbered_and_only_a_skip_gives_its_reason)
{
    begin(3);
    ktap_result("a.one", OUTCOME_PASS, "unused");
    ktap_result("a.two", OUTCOME_SKIP, "no 100% device");
    ktap_result("a.three", OUTCOME_PASS, NULL);
    assert_true(ktap_end());
    assert_string_equal(expect_log(), "KTAP version 1\n"
                                      "1..3\n"
                                      "ok 1 a.one\n"
                                      "ok 2 a.two # SKIP no 100% device\n"
                                      "ok 3 a.three\n"
                                      "# PLUMB END verdict=pass pass=2 fail=0 skip=1\n");
}

CASE(one_failure_fails_the_run)
{
    begin(2);
    ktap_result("bad", OUTCOME_FAIL, "unused");
    ktap_result("good", OUTCOME_PASS, NULL);
    assert_false(ktap_end());
    assert_contains(expect_log(), "\nnot ok 1 bad\nok 2 good\n"
                                  "# PLUMB END verdict=fail pass=1 fail=1 skip=0\n");
}

CASE(a_run_passes_only_with_as_many_results_as_it_planned)
{
    for (uint64_t reported = 0; reported <= 3; reported++) {
        begin(2);
        for (uint64_t i = 0; i < reported; i++)
            ktap_result("good", OUTCOME_PASS, NULL);
        assert_int_equal(ktap_end(), reported == 2);
        assert_contains(expect_log(), reported == 2 ? "verdict=pass" : "verdict=fail");
    }
}

CASE(a_usage_error_has_an_end_line_but_no_plan)
{
    begin(1);
    ktap_result("earlier", OUTCOME_FAIL, NULL);
    expect_fresh_log();
    ktap_usage_error("--%s: unknown option");
    assert_string_equal(expect_log(), "plumb: --%s: unknown option\n"
                                      "# PLUMB END verdict=usage pass=0 fail=0 skip=0\n");
}
