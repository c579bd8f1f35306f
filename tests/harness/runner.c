#include "tests/harness/runner.h"

#include <inttypes.h>

#include "arch/mmu.h"
#include "drivers/perf/stats.h"
#include "mm/live.h"
#include "tests/harness/context.h"
#include "tests/harness/cpus.h"
#include "tests/harness/crash.h"
#include "tests/harness/devices.h"
#include "tests/harness/ktap.h"
#include "tests/harness/pci_errors.h"
#include "tests/harness/profiling.h"
#include "tests/harness/test.h"
#include "tests/harness/watchdog.h"

#define RELEASE_LIMIT_US 60000000

struct attempt {
    const struct run *run;
    const struct paging_format *format;
    const struct test *test;
};

static const char *volatile distrust;

const char *runner_obstacle(void)
{
    return distrust;
}

static void report(const struct trap *trap)
{
    if (trap->fault.kind == FAULT_MACHINE_ERROR)
        distrust = "the machine reported a hardware error";
    crash_report(trap);
    if (trap->fault.kind == FAULT_NMI && watchdog_could_stop())
        cpu_throw(ERR_FAULT);
}

static void use_format(void *argument)
{
    const struct attempt *attempt = argument;
    const char *obstacle = mmu_format_unavailable(attempt->format);
    struct phys_range culprit;

    if (mm_active() && mm_active()->format == attempt->format)
        return;
    if (obstacle)
        test_skip("%s", obstacle);

    enum error error = mm_activate(&attempt->run->layout, attempt->format, &culprit);
    if (error == ERR_RANGE && attempt->format != attempt->run->format)
        test_skip("this format cannot reach 0x%" PRIx64, phys_range_end(culprit));
    if (error != OK) {
        test_fail("cannot build %s tables for 0x%" PRIx64 "+0x%" PRIx64 ": %s",
                  attempt->format->name, culprit.base.value, culprit.bytes, error_text(error));
        test_abandon();
    }
}

static void call_test(void *argument)
{
    profiling_begin();
    ((const struct attempt *)argument)->test->run();
}

static void release(void *argument)
{
    (void)argument;
    profiling_end();
    /* What the test took then stays taken: some CPU may still be using it. */
    if (distrust)
        return;
    context_release();
    stats_log_changes();
}

static void fence_off(void *argument)
{
    (void)argument;
    devices_fence_off();
}

/* A check or a crash report has said why, unless the error is one that neither raises. */
static enum error contain(cpu_function *function, void *argument)
{
    enum error error = cpu_try(function, argument);

    trap_set_reporter(report);
    if (error != OK && error != ERR_ABORTED && !test_has_failed())
        test_fail("the test ended early: %s", error_text(error));
    if (cpu_self()->locks_held)
        distrust = "a test was abandoned while it held a lock";
    return error;
}

struct watched_call {
    cpu_function *function;
    void *argument;
    uint64_t timeout_us;
};

/* The watchdog ends the try that it was started in, and never the harness around it. */
static void call_watched(void *argument)
{
    const struct watched_call *call = argument;

    watchdog_start(call->timeout_us);
    cpu_call_as_root(call->function, call->argument);
    watchdog_stop();
}

static enum error contain_watched(cpu_function *function, void *argument, uint64_t timeout_us)
{
    enum error error =
        contain(call_watched, &(struct watched_call){function, argument, timeout_us});

    watchdog_stop();
    return error;
}

static void attempt_test(const struct run *run, const struct plan_case *item)
{
    struct attempt attempt = {run, item->format, item->test};

    if (contain(use_format, &attempt) != OK)
        return;
    contain(pci_errors_before_test, NULL);

    enum error error = contain_watched(call_test, &attempt, run->options->timeout_us);

    /* The wait for other CPUs is no part of the test. */
    test_stop_profile();

    const char *trouble = cpus_release(error == ERR_TIMEOUT);
    if (trouble)
        distrust = trouble;
    contain_watched(release, NULL, RELEASE_LIMIT_US);
    contain(fence_off, NULL);
    contain(pci_errors_after_test, NULL);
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
    if (run->between_tests)
        run->between_tests();

    outcome_begin();
    context_begin(run, item, run->options->seed + round);
    attempt_test(run, item);
    /* Not left to the test's own clean-up, which may never run. */
    log_pause_screen(false);
    if (distrust)
        outcome_fail("the run ends here: %s", distrust);

    enum outcome outcome = outcome_end(&reason);
    ktap_result(name.text, outcome, reason.text);
}

static void activate(void *argument)
{
    const struct run *run = argument;
    struct phys_range culprit;
    enum error error = mm_activate(&run->layout, run->format, &culprit);

    if (error != OK)
        cpu_throw(error);
}

void runner_prepare(const struct run *run)
{
    enum error error = cpu_try(activate, (void *)run);

    if (error != OK)
        log_note("still on firmware's page tables: %s", error_text(error));
}

void runner_run(const struct run *run)
{
    trap_set_reporter(report);
    pci_errors_announce();
    for (uint64_t round = 0; round < run->options->repeat; round++) {
        for (size_t i = 0; i < run->plan.count; i++)
            run_case(run, &run->plan.cases[i], round);
    }
    /* For whoever inspects a machine that halts. */
    if (!distrust)
        contain(use_format, &(struct attempt){run, run->format, NULL});
}
