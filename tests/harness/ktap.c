#include "tests/harness/ktap.h"

#include <inttypes.h>

#include "drivers/console/log.h"

void ktap_print_plan(const struct results *results)
{
    log_line("KTAP version 1");
    log_line("1..%" PRIu64, results->planned);
}

/* A failure's cause is in the log already, as the test's first FAIL note. */
static void print_test(const struct record *test)
{
    if (test->outcome == OUTCOME_FAIL)
        log_error("not ok %" PRIu64 " %s", test->number, test->name);
    else if (test->outcome == OUTCOME_SKIP)
        log_line("ok %" PRIu64 " %s # SKIP %s", test->number, test->name, test->text);
    else if (test->outcome == OUTCOME_KNOWN)
        log_line("ok %" PRIu64 " %s # XFAIL %s", test->number, test->name, test->text);
    else
        log_line("ok %" PRIu64 " %s", test->number, test->name);
}

void ktap_print_record(const struct record *record)
{
    switch (record->kind) {
    case RECORD_TEST:
        print_test(record);
        break;
    case RECORD_METRIC:
        log_note("METRIC id=%s value=%" PRIu64 ".%03" PRIu64 " unit=%s", record->name,
                 record->value / 1000, record->value % 1000, record->text);
        break;
    case RECORD_WARNING:
        log_note("WARN %s: %s", record->name, record->text);
        break;
    case RECORD_ANSWER:
        log_note("%s: %s", record->name, record->text);
        break;
    case RECORD_BAR_ANSWER:
        log_note("BAR %s %s=%s: %s", record->name, bar_question_names[BAR_QUESTION_OF(record)],
                 bar_answer_names[BAR_ANSWER_OF(record)], record->text);
        break;
    case RECORD_UNCHECKED:
        log_note("not checked: %s: %s", record->name, record->text);
        break;
    case RECORD_USAGE_ERROR:
        log_error("plumb: %s", record->text);
        break;
    }
}

void ktap_print_end(const struct results *results)
{
    (results->verdict == VERDICT_FAIL ? log_error : log_line)(
        "# PLUMB END verdict=%s %s", verdict_name(results->verdict), results_tally(results).text);
}
