/* Checks and skips, and the outcome that they add up to. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "arch/trap.h"
#include "tests/harness/outcome.h"
#include "tests/harness/quiet.h"
#include "tests/harness/test.h"

/* A check in a loop could otherwise hold a serial line for hours. */
#define MAX_SHOWN_FAILURES 20

static atomic_bool checked;
static atomic_bool skipped;
static atomic_bool by_dry_run;
static atomic_bool crashed;
static _Atomic uint64_t failures;
static struct message skip_reason;
static atomic_bool has_first_failure;
static struct message first_failure;

void outcome_begin(void)
{
    checked = false;
    skipped = false;
    by_dry_run = false;
    skip_reason = (struct message){0};
}

struct ending outcome_end(void)
{
    if (!test_has_failed() && !skipped && !checked)
        test_fail("the test made no check");

    uint64_t count = atomic_exchange(&failures, 0);
    bool failed = atomic_exchange(&crashed, false) || count;

    if (count > MAX_SHOWN_FAILURES)
        log_note("%" PRIu64 " more failures are not shown", count - MAX_SHOWN_FAILURES);

    struct ending ending = {failed    ? OUTCOME_FAIL
                            : skipped ? OUTCOME_SKIP
                                      : OUTCOME_PASS,
                            failed ? first_failure : skip_reason, by_dry_run, 0};

    first_failure.text[0] = '\0';
    has_first_failure = false;
    return ending;
}

static PRINTF_LIKE(2, 0) void note_failure(const char *place, const char *format, va_list arguments)
{
    char prefix[96];

    if (!atomic_exchange(&has_first_failure, true)) {
        va_list copy;

        va_copy(copy, arguments);
        message_add(&first_failure, "%s", place);
        message_vadd(&first_failure, format, copy);
        va_end(copy);
    }
    quiet_on_failure();
    snprintf(prefix, sizeof(prefix), "FAIL %s", place);
    log_vnote(prefix, format, arguments);
}

void outcome_fail(const char *format, ...)
{
    va_list arguments;

    crashed = true;
    va_start(arguments, format);
    note_failure("", format, arguments);
    va_end(arguments);
}

static PRINTF_LIKE(3, 0) void fail_at(const char *file, int line, const char *format,
                                      va_list arguments)
{
    char place[88] = "";

    if (atomic_fetch_add(&failures, 1) >= MAX_SHOWN_FAILURES)
        return;
    if (file)
        snprintf(place, sizeof(place), "%s:%d: ", file, line);
    note_failure(place, format, arguments);
}

void test_fail(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    fail_at(NULL, 0, format, arguments);
    va_end(arguments);
}

bool test_has_failed(void)
{
    return failures != 0 || crashed;
}

bool test_check(const char *file, int line, bool held, const char *format, ...)
{
    /* Read first, so that CPUs which check in a loop do not fight over the line. */
    if (!checked)
        checked = true;
    if (!held) {
        va_list arguments;

        va_start(arguments, format);
        fail_at(file, line, format, arguments);
        va_end(arguments);
    }
    return held;
}

bool test_check_equal(const char *file, int line, const char *what, uint64_t actual,
                      uint64_t expected)
{
    return test_check(file, line, actual == expected,
                      "%s: expected 0x%" PRIx64 " (%" PRIu64 "), actual 0x%" PRIx64 " (%" PRIu64
                      ")",
                      what, expected, expected, actual, actual);
}

bool test_check_text(const char *file, int line, const char *what, const char *actual,
                     const char *expected)
{
    return test_check(file, line, actual && strcmp(actual, expected) == 0,
                      "%s: expected \"%s\", actual \"%s\"", what, expected, actual ? actual : "");
}

bool test_check_error(const char *file, int line, const char *what, enum error actual,
                      enum error expected)
{
    return test_check(file, line, actual == expected, "%s: expected %s, actual %s", what,
                      error_text(expected), error_text(actual));
}

void test_abandon(void)
{
    if (!test_has_failed())
        test_fail("a requirement did not hold");
    cpu_throw(ERR_ABORTED);
}

void test_skip(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!atomic_exchange(&skipped, true))
        message_vadd(&skip_reason, format, arguments);
    va_end(arguments);
    cpu_throw(ERR_ABORTED);
}

void test_end_dry_run(void)
{
    by_dry_run = true;
    test_skip("this is a dry run");
}
