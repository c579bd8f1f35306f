/* What a test reports beside its outcome: metrics, warnings and answers. */
#include <string.h>

#include "tests/harness/bar_answers.h"
#include "tests/harness/limits.h"
#include "tests/harness/quiet.h"
#include "tests/harness/recorder.h"
#include "tests/harness/test.h"

static bool is_recorded(enum record_kind kind, const char *name)
{
    size_t cursor = 0;

    for (const struct record *each; (each = results_next(recorder_results(), kind, &cursor));) {
        if (strcmp(each->name, name) == 0)
            return true;
    }
    return false;
}

/* The later rounds of a soak record only what is new, and show it. */
static void add(struct record record)
{
    bool was_muted = log_notes_are_muted();

    if (quiet_is_repeat() && is_recorded(record.kind, record.name))
        return;
    log_mute_notes(false);
    recorder_add(record);
    log_mute_notes(was_muted);
}

bool test_shows_details(void)
{
    return test_options()->run.count > 0;
}

void test_detail(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (test_shows_details())
        log_vnote("", format, arguments);
    va_end(arguments);
}

void test_notes_are_details(void)
{
    /* --profile prints through notes too. */
    if (!test_shows_details() && !test_options()->profile_hz && !quiet_is_repeat())
        quiet_set(QUIET_UNTIL_FAILURE);
}

void test_metric(const char *id, uint64_t thousandths, const char *unit)
{
    limits_note(id, thousandths, unit);
    add((struct record){RECORD_METRIC, .name = id, .text = unit, .value = thousandths});
}

void test_warn(const char *subject, const char *kind, const char *format, ...)
{
    struct message name = {0}, text = {0};
    va_list arguments;

    message_add(&name, "%s %s", subject, kind);
    va_start(arguments, format);
    message_vadd(&text, format, arguments);
    va_end(arguments);
    add((struct record){RECORD_WARNING, .name = name.text, .text = text.text});
    if (test_options()->strict)
        test_fail("--strict: %s: %s", name.text, text.text);
}

void test_unchecked(const char *what, const char *format, ...)
{
    struct message why = {0};
    va_list arguments;

    va_start(arguments, format);
    message_vadd(&why, format, arguments);
    va_end(arguments);
    if (!is_recorded(RECORD_UNCHECKED, what))
        add((struct record){RECORD_UNCHECKED, .name = what, .text = why.text});
}

bool test_has_warned(const char *subject, const char *kind)
{
    struct message name = {0};

    message_add(&name, "%s %s", subject, kind);
    return is_recorded(RECORD_WARNING, name.text);
}

void test_answer(const char *question, const char *answer, const char *format, ...)
{
    struct message name = {0}, text = {0};
    va_list arguments;

    message_add(&name, "%s=%s", question, answer);
    va_start(arguments, format);
    message_vadd(&text, format, arguments);
    va_end(arguments);

    bool is_repeated = bar_answers_offer(answer, text.text);
    add((struct record){RECORD_ANSWER, .name = name.text, .text = text.text,
                        .value = !is_repeated && strcmp(answer, "yes") == 0});
}
