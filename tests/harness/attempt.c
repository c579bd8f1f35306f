#include "tests/harness/attempt.h"

#include <inttypes.h>

#include "arch/clock.h"
#include "arch/mmu.h"
#include "drivers/perf/stats.h"
#include "mm/live.h"
#include "tests/harness/context.h"
#include "tests/harness/cpus.h"
#include "tests/harness/crash.h"
#include "tests/harness/devices.h"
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

static const char *volatile fatal_error;

const char *attempt_fatal_error(void)
{
    return fatal_error;
}

static void report(const struct trap *trap)
{
    if (trap->fault.kind == FAULT_MACHINE_ERROR)
        fatal_error = "the machine reported a hardware error";
    crash_report(trap);
    if (trap->fault.kind == FAULT_NMI && watchdog_could_stop())
        cpu_throw(ERR_FAULT);
}

static void use_format(void *argument)
{
    const struct attempt *attempt = argument;
    const char *reason = mmu_format_unavailable(attempt->format);
    struct phys_range culprit;

    if (mm_active() && mm_active()->format == attempt->format)
        return;
    if (reason)
        test_skip("%s", reason);

    enum error error = mm_activate(attempt->run->layout, attempt->format, &culprit);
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
    /* After a fatal error the test's memory is not freed: some CPU may still be using it. */
    if (fatal_error)
        return;
    context_release();
    stats_log_changes();
}

static void stop_dma(void *argument)
{
    (void)argument;
    devices_stop_dma();
}

/* Calls the function, and fails the test if it ends with an error that nothing has reported. */
static enum error contain(cpu_function *function, void *argument)
{
    enum error error = cpu_try(function, argument);

    trap_set_reporter(report);
    if (error != OK && error != ERR_ABORTED && !test_has_failed())
        test_fail("the test ended early: %s", error_text(error));
    if (cpu_self()->locks_held)
        fatal_error = "a test was abandoned while it held a lock";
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
        fatal_error = trouble;
    contain_watched(release, NULL, RELEASE_LIMIT_US);
    contain(stop_dma, NULL);
    contain(pci_errors_after_test, NULL);
}

struct ending attempt_case(const struct run *run, const struct plan_case *item, uint64_t round)
{
    uint64_t start = clock_ticks();

    outcome_begin();
    context_begin(run, item, round);
    attempt_test(run, item);
    /* Not left to the test's own clean-up, which may never run. */
    log_pause_screen(false);
    if (fatal_error)
        outcome_fail("the run ends here: %s", fatal_error);

    struct ending ending = outcome_end();
    ending.duration_ns = clock_ticks_to_ns(clock_ticks() - start);
    return ending;
}

void attempts_begin(void)
{
    trap_set_reporter(report);
}

void attempts_end(const struct run *run)
{
    /* For whoever inspects a machine that halts. */
    if (!fatal_error)
        contain(use_format, &(struct attempt){run, run->format, NULL});
}
