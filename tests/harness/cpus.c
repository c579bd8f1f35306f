#include "tests/harness/cpus.h"

#include <inttypes.h>

#include "tests/harness/test.h"
#include "tests/harness/watchdog.h"

#define WIND_DOWN_US 20000

static unsigned online;
static unsigned losses_noted;
static erratum_set errata_noted;

static void note_errata(void)
{
    for (const struct cpu *cpu = cpus; cpu; cpu = cpu->next) {
        for (enum erratum erratum = 0; erratum < ERRATUM_COUNT; erratum++) {
            struct erratum_text text = erratum_text(erratum);

            if (cpu->errata & ~errata_noted & BIT(erratum))
                log_note("erratum %s, first on CPU %u: %s; %s", text.name, cpu->index, text.fault,
                         text.workaround);
        }
        errata_noted |= cpu->errata;
    }
}

void cpus_announce_errata(void)
{
    errata_noted = 0;
    note_errata();
}

void test_warn_of_erratum(enum erratum erratum, const char *effect)
{
    struct erratum_text text = erratum_text(erratum);

    if (!test_has_warned("erratum", text.name))
        test_warn("erratum", text.name, "%s; %s", text.fault, effect);
}

static void note_losses(void)
{
    unsigned losses = 0;

    for (const struct cpu *cpu = cpus; cpu; cpu = cpu->next)
        losses += cpu->work.failure != NULL;
    for (const struct cpu *cpu = cpus; cpu && losses != losses_noted; cpu = cpu->next) {
        if (cpu->work.failure)
            log_note("CPU %u (ID 0x%" PRIx64 ") is left out: %s: %" PRId64, cpu->index,
                     cpu->described.id, cpu->work.failure, cpu->work.failure_code);
    }
    losses_noted = losses;
}

static void warn_if_alone(void)
{
    if (cpu_count > 1 && smp_unavailable() && !test_has_warned("machine", "cpus"))
        test_warn("machine", "cpus", "%u CPUs are listed, but only the boot CPU is tested: %s",
                  cpu_count, smp_unavailable());
}

unsigned test_start_cpus(void)
{
    if (!online) {
        /* Already now, so that they are sent back even if this is cut short. */
        online = 1;
        online = smp_start();
        note_errata();
        note_losses();
        warn_if_alone();
    }
    return online;
}

unsigned test_require_cpus(void)
{
    if (test_start_cpus() < 2)
        test_skip("%s", smp_unavailable() ? smp_unavailable() : "no other CPU answers");
    return online;
}

void test_join(struct cpu *cpu)
{
    enum error error = watchdog_wait_for(cpu);

    if (error == ERR_BUSY)
        test_fail("CPU %u did not finish in time", cpu->index);
    if (error != OK)
        cpu_throw(error == ERR_BUSY ? ERR_TIMEOUT : error);
}

void test_post(struct cpu *cpu, cpu_function *function, void *argument)
{
    enum error error = smp_post(cpu, function, argument);

    if (error != OK) {
        test_fail("CPU %u takes no work: %s", cpu->index, error_text(error));
        test_abandon();
    }
}

void test_on_cpu(struct cpu *cpu, cpu_function *function, void *argument)
{
    if (cpu == cpu_self()) {
        function(argument);
        return;
    }
    test_post(cpu, function, argument);
    test_join(cpu);
}

void test_on_all_cpus(cpu_function *function, void *argument)
{
    FOR_EACH_OTHER_CPU (cpu)
        REQUIRE_OK(smp_post(cpu, function, argument));
    function(argument);
    FOR_EACH_OTHER_CPU (cpu)
        test_join(cpu);
}

void test_on_chosen_cpu(cpu_function *function, void *argument)
{
    struct cpu *cpu = &cpus[test_options()->cpu];

    if (cpu->index != 0)
        test_require_cpus();
    test_on_cpu(cpu, function, argument);
}

const char *cpus_release(bool timed_out)
{
    const char *stop_reason = NULL;
    struct deadline wind_down = deadline_in_us(WIND_DOWN_US);

    if (!online)
        return NULL;
    online = 0;
    FOR_EACH_OTHER_CPU (cpu) {
        if (smp_wait(cpu, wind_down) == ERR_BUSY && watchdog_stop_cpu(cpu, timed_out) != OK)
            test_fail("CPU %u cannot be interrupted", cpu->index);
        else if (cpu->locks_held)
            stop_reason = "a CPU was abandoned while it held a lock";
    }
    if (smp_stop() != OK)
        stop_reason = "a CPU is out of control";
    note_losses();
    return stop_reason;
}
