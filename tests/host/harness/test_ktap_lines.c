#include "drivers/console/log.h"
#include "tests/host/harness/records.h"

static struct results results;

static void begin(uint64_t planned)
{
    expect_fresh_log();
    recorder_begin(&results, planned);
}

static bool passes(void)
{
    recorder_end();
    return results.verdict == VERDICT_PASS;
}

CASE(results_are_numbered_and_only_a_skip_gives_its_reason)
{
    begin(3);
    record_test("a.one", OUTCOME_PASS, "unused");
    record_test("a.two", OUTCOME_SKIP, "no 100% device");
    record_test("a.three", OUTCOME_PASS, "");
    assert_true(passes());
    assert_string_equal(expect_log(), "KTAP version 1\n"
                                      "1..3\n"
                                      "ok 1 a.one\n"
                                      "ok 2 a.two # SKIP no 100% device\n"
                                      "ok 3 a.three\n"
                                      "# TIME first=1 ms=0,0,0\n"
                                      "# PLUMB END verdict=pass pass=2 fail=0 skip=1\n");
}

CASE(durations_share_short_lines)
{
    begin(12);
    for (uint64_t i = 1; i <= 12; i++)
        recorder_add((struct record){RECORD_TEST, .name = "a", .text = "",
                                     .value = i * 1000000000 + 600000});
    assert_contains(
        expect_log(),
        "ok 10 a\n# TIME first=1 ms=1001,2001,3001,4001,5001,6001,7001,8001,9001,10001\n"
        "ok 11 a\nok 12 a\n# TIME first=11 ms=11001,12001\n");
}

CASE(one_failure_fails_the_run)
{
    begin(2);
    record_test("bad", OUTCOME_FAIL, "unused");
    record_test("good", OUTCOME_PASS, "");
    assert_false(passes());
    assert_contains(expect_log(), "\nnot ok 1 bad\nok 2 good\n# TIME first=1 ms=0,0\n"
                                  "# PLUMB END verdict=fail pass=1 fail=1 skip=0\n");
}

CASE(a_run_passes_only_with_as_many_results_as_it_planned)
{
    for (uint64_t reported = 0; reported <= 3; reported++) {
        begin(2);
        for (uint64_t i = 0; i < reported; i++)
            record_test("good", OUTCOME_PASS, "");
        assert_int_equal(passes(), reported == 2);
        assert_contains(expect_log(), reported == 2 ? "verdict=pass" : "verdict=fail");
    }
}

CASE(a_usage_error_has_an_end_line_but_no_plan)
{
    begin(1);
    record_test("earlier", OUTCOME_FAIL, "");
    expect_fresh_log();
    recorder_refuse(&results, "--%s: unknown option");
    assert_string_equal(expect_log(), "plumb: --%s: unknown option\n"
                                      "# PLUMB END verdict=usage pass=0 fail=0 skip=0\n");
}

CASE(only_lines_that_report_a_failure_are_errors)
{
    begin(2);
    record_test("bad", OUTCOME_FAIL, "");
    record_test("good", OUTCOME_PASS, "");
    assert_false(passes());
    for (const char *line = expect_log(); *line; line = strchr(line, '\n') + 1)
        assert_int_equal(log_is_error((size_t)(line - expect_log())),
                         *line == 'n' || strncmp(line, "# PLUMB END", 11) == 0);
}

CASE(a_full_store_still_counts_and_keeps_the_failures)
{
    const uint64_t passed = 100000;
    const struct record *last = NULL;
    size_t cursor = 0, kept = 0;

    begin(passed + 1);
    for (uint64_t i = 0; i < passed; i++)
        record_test("good", OUTCOME_PASS, "");
    record_test("bad", OUTCOME_FAIL, "the cause");
    assert_false(passes());
    assert_int_equal(results.counts[OUTCOME_PASS], passed);
    for (const struct record *each; (each = results_next(&results, RECORD_TEST, &cursor)); kept++)
        last = each;
    assert_true(results.omitted > 0 && kept + results.omitted == passed + 1);
    assert_int_equal(last->number, passed + 1);
    assert_string_equal(last->text, "the cause");
}
