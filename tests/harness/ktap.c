#include "tests/harness/ktap.h"

#include <inttypes.h>
#include <string.h>

#include "drivers/console/log.h"

/* A line of durations is printed at this length, so that a terminal of 80 columns wraps none. */
#define FULL_DURATIONS 66
#define NS_PER_MS 1000000

/* Those of the results since the last TIME line. */
static struct message durations;

void ktap_print_plan(const struct results *results)
{
    durations.text[0] = '\0';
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

void ktap_add_duration(const struct results *results, const struct record *test)
{
    if (durations.text[0])
        message_add(&durations, ",");
    else
        message_add(&durations, "TIME first=%" PRIu64 " ms=", test->number);
    message_add(&durations, "%" PRIu64, (test->value + NS_PER_MS / 2) / NS_PER_MS);
    if (strlen(durations.text) >= FULL_DURATIONS || test->number == results->planned) {
        log_note("%s", durations.text);
        durations.text[0] = '\0';
    }
}

void ktap_print_end(const struct results *results)
{
    (results->verdict == VERDICT_FAIL ? log_error : log_line)(
        "# PLUMB END verdict=%s %s", verdict_name(results->verdict), results_tally(results).text);
}
