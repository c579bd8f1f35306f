#include "tests/harness/watchdog.h"

#include <inttypes.h>

#include "arch/alarm.h"
#include "arch/smp.h"
#include "tests/harness/crash.h"
#include "tests/harness/outcome.h"
#include "tests/harness/test.h"

/* For code that holds a lock to drop it: longer than any wait that is made under one. */
#define UNLOCK_LIMIT_US 8000000
#define RETRY_US 10000
/* How often a boot CPU that waits makes room in the log, and how long another CPU waits for it. */
#define RELIEF_PERIOD_US 100000
#define RELIEF_LIMIT_US 2000000

/* One CPU is stopped at a time, which also keeps the reports apart. */
struct stopping {
    struct deadline patience;
    volatile bool report;
};

static struct stopping boot_cpu, other_cpu;
static struct deadline deadline;
static uint64_t allowed_us;
static const struct recovery *volatile watched;
static volatile bool fired;
static volatile bool waiting;
static volatile bool relief_is_late;

static void throw_timeout(void)
{
    cpu_throw(ERR_TIMEOUT);
}

static enum error stop_here(const struct trap *trap, struct stopping *stopping)
{
    struct cpu *cpu = cpu_self();

    if (!trap_can_abandon(trap))
        return OK;
    if (stopping->report) {
        stopping->report = false;
        outcome_fail("CPU %u: still running after the timeout of %" PRIu64 ".%03" PRIu64 " s",
                     cpu->index, allowed_us / 1000000, allowed_us / 1000 % 1000);
        crash_log_state(trap);
    }
    if (cpu->locks_held)
        cpu->after_unlock = throw_timeout;
    /* Half a line would hide all the lines after it. */
    if ((cpu->locks_held || log_is_busy()) && !deadline_passed(stopping->patience))
        return OK;
    cpu->after_unlock = NULL;
    return ERR_TIMEOUT;
}

static enum error stop_boot_cpu(const struct trap *trap)
{
    if (waiting || !cpu_is_trying(watched))
        return OK;
    if (!fired)
        boot_cpu = (struct stopping){deadline_in_us(UNLOCK_LIMIT_US), true};
    fired = true;
    return stop_here(trap, &boot_cpu);
}

static void await_log_room(void)
{
    POLL_SPINNING (deadline_in_us(RELIEF_LIMIT_US)) {
        if (!log_is_short() || relief_is_late)
            return;
        if (log_is_flushing())
            poll_extend(&poll, deadline_in_us(RELIEF_LIMIT_US));
    }
    relief_is_late = true;
}

/* For a test that logs more than the ring holds. A flush is never cut off, however slow it is. */
static void relieve_log(void)
{
    const struct cpu *cpu = cpu_find_self();

    if (!cpu || cpu->trap_depth || cpu->locks_held)
        return;
    if (cpu->index != 0) {
        await_log_room();
    } else if (!log_is_flushing()) {
        alarm_clear_deadline();
        log_make_room();
        alarm_set_deadline(deadline, stop_boot_cpu);
    }
}

void watchdog_start(uint64_t timeout_us)
{
    if (alarm_prove() == ALARM_NEVER && !interrupt_unavailable() &&
        !test_has_warned("machine", "timer"))
        test_warn("machine", "timer", "no timer's interrupt arrives, so nothing can stop a hang");
    watched = cpu_self()->recovery;
    fired = waiting = relief_is_late = false;
    allowed_us = timeout_us;
    deadline = deadline_in_us(timeout_us);
    alarm_set_deadline(deadline, stop_boot_cpu);
    log_set_relief(relieve_log);
}

void watchdog_postpone(uint64_t wait_us)
{
    if (!watched || fired)
        return;
    deadline = deadline_in_us(wait_us + allowed_us);
    alarm_set_deadline(deadline, stop_boot_cpu);
}

void watchdog_stop(void)
{
    log_set_relief(NULL);
    alarm_clear_deadline();
    watched = NULL;
    cpu_self()->after_unlock = NULL;
}

bool watchdog_could_stop(void)
{
    const struct cpu *cpu = cpu_self();
    bool in_test = cpu->index == 0 ? cpu_is_trying(watched) : smp_is_busy(cpu);

    return in_test && cpu->alarm.running && !cpu->locks_held && !log_is_busy();
}

enum error watchdog_wait_for(struct cpu *cpu)
{
    enum error error;

    waiting = true;
    do {
        if (log_is_short())
            relieve_log();
        error = smp_wait(cpu, deadline_in_us(RELIEF_PERIOD_US));
    } while (error == ERR_BUSY && !deadline_passed(deadline));
    waiting = error == ERR_BUSY;
    return error;
}

static enum error stop_other_cpu(const struct trap *trap)
{
    return smp_is_busy(cpu_self()) ? stop_here(trap, &other_cpu) : OK;
}

enum error watchdog_stop_cpu(struct cpu *cpu, bool with_report)
{
    struct deadline limit = deadline_in_us(UNLOCK_LIMIT_US + UNLOCK_LIMIT_US / 4);

    other_cpu = (struct stopping){deadline_in_us(UNLOCK_LIMIT_US), with_report};
    while (smp_is_busy(cpu)) {
        if (deadline_passed(limit) || interrupt_send(cpu, CPU_SIGNAL_URGENT, stop_other_cpu) != OK)
            return ERR_BUSY;
        if (smp_wait(cpu, deadline_in_us(RETRY_US)) != ERR_BUSY)
            break;
    }
    cpu->after_unlock = NULL;
    return OK;
}
