#include "tests/harness/runner.h"

#include <inttypes.h>

#include "mm/live.h"
#include "tests/harness/context.h"
#include "tests/harness/crash.h"
#include "tests/harness/ktap.h"
#include "tests/harness/test.h"

struct attempt {
    const struct run *run;
    const struct paging_format *format;
    const struct test *test;
};

/* Why no more tests can run, or NULL. */
static const char *volatile distrust;

static void report(const struct trap *trap)
{
    if (trap->fault.kind == FAULT_MACHINE_ERROR)
        distrust = "the machine reported a hardware error";
    crash_report(trap);
}

static void use_format(void *argument)
{
    const struct attempt *attempt = argument;
    struct phys_range culprit;

    if (mm_active() && mm_active()->format == attempt->format)
        return;

    enum error error = mm_activate(&attempt->run->layout, attempt->format, &culprit);
    if (error != OK) {
        test_fail("cannot build %s tables for 0x%" PRIx64 "+0x%" PRIx64 ": %s",
                  attempt->format->name, culprit.base.value, culprit.bytes, error_text(error));
        test_abandon();
    }
}

static void call_test(void *argument)
{
    const struct attempt *attempt = argument;

    use_format(argument);
    attempt->test->run();
}

static void release(void *argument)
{
    (void)argument;
    context_release();
}

/* A check or a crash report has said why, unless the error is one that neither raises. */
static void contain(cpu_function *function, void *argument)
{
    enum error error = cpu_try(function, argument);

    trap_set_reporter(report);
    if (error != OK && error != ERR_ABORTED && !test_has_failed())
        test_fail("the test ended early: %s", error_text(error));
    if (cpu_self()->locks_held)
        distrust = "a test was abandoned while it held a lock";
}

static void run_case(const struct run *run, const struct plan_case *item, uint64_t round)
{
    struct message name = {0};
    struct message reason;

    message_add(&name, "%s", item->name);
    if (round > 0)
        message_add(&name, ".round%" PRIu64, round + 1);
    if (distrust) {
        ktap_result(name.text, OUTCOME_SKIP, distrust);
        return;
    }
    log_note("RUN %s", name.text);
    log_flush();

    outcome_begin();
    context_begin(run, item, run->options->seed + round);
    contain(call_test, &(struct attempt){run, item->format, item->test});
    if (!cpu_self()->locks_held)
        contain(release, NULL);
    if (distrust)
        test_fail("the run ends here: %s", distrust);

    enum outcome outcome = outcome_end(&reason);
    ktap_result(name.text, outcome, reason.text);
}

void runner_run(const struct run *run)
{
    trap_set_reporter(report);
    for (uint64_t round = 0; round < run->options->repeat; round++) {
        for (size_t i = 0; i < run->plan.count; i++)
            run_case(run, &run->plan.cases[i], round);
    }
    /* For whoever inspects a machine that halts. */
    if (!distrust)
        contain(use_format, &(struct attempt){run, run->format, NULL});
}
