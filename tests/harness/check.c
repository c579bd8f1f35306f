/* Checks, skips and metrics, and the outcome that they add up to. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "arch/trap.h"
#include "tests/harness/outcome.h"
#include "tests/harness/test.h"

/* A check in a loop could otherwise hold a serial line for hours. */
#define MAX_SHOWN_FAILURES 20

static atomic_bool checked;
static atomic_bool skipped;
static atomic_bool crashed;
static _Atomic uint64_t failures;
static struct message skip_reason;

void outcome_begin(void)
{
    checked = false;
    skipped = false;
    skip_reason = (struct message){0};
}

enum outcome outcome_end(struct message *reason)
{
    if (!test_has_failed() && !skipped && !checked)
        test_fail("the test made no check");

    uint64_t count = atomic_exchange(&failures, 0);
    bool failed = atomic_exchange(&crashed, false) || count;

    if (count > MAX_SHOWN_FAILURES)
        log_note("%" PRIu64 " more failures are not shown", count - MAX_SHOWN_FAILURES);
    *reason = skip_reason;
    return failed ? OUTCOME_FAIL : skipped ? OUTCOME_SKIP : OUTCOME_PASS;
}

void outcome_fail(const char *format, ...)
{
    va_list arguments;

    crashed = true;
    va_start(arguments, format);
    log_vnote("FAIL ", format, arguments);
    va_end(arguments);
}

static PRINTF_LIKE(3, 0) void fail_at(const char *file, int line, const char *format,
                                      va_list arguments)
{
    char prefix[96] = "FAIL ";

    if (atomic_fetch_add(&failures, 1) >= MAX_SHOWN_FAILURES)
        return;
    if (file)
        snprintf(prefix, sizeof(prefix), "FAIL %s:%d: ", file, line);
    log_vnote(prefix, format, arguments);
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

void test_metric(const char *id, uint64_t thousandths, const char *unit)
{
    log_note("METRIC id=%s value=%" PRIu64 ".%03" PRIu64 " unit=%s", id, thousandths / 1000,
             thousandths % 1000, unit);
}
