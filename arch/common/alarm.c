#include "arch/common/alarm.h"

#include "arch/common/interrupt.h"

#define OVERDUE_PERIOD_US 10000
#define PROOF_LIMIT_US 2000000

#define CALIBRATION_US 500

/* A timer may run fast. A tick that is early by 1/32 of the period counts, to save an interrupt. */
#define EARLY_TICK_PARTS 32

#define JITTER_MULTIPLIER UINT64_C(6364136223846793005)

#define SPINS_PER_SLEEP 64
#define SLEEP_US 100

static _Atomic uint64_t deadline_ticks; /* 0 when there is none */
static interrupt_handler *_Atomic deadline_handler;

static struct {
    volatile enum tick_source source;
    _Atomic uint64_t period; /* in the source's units; 0 when there are no ticks */
    interrupt_handler *volatile handler;
    _Atomic uint64_t missed;
} tick;

static bool keeps_timers;

void alarm_configure(bool may_keep_timers)
{
    keeps_timers = may_keep_timers;
}

static bool is_overdue(uint64_t now)
{
    uint64_t ticks = deadline_ticks;

    return ticks && now >= ticks;
}

/* The CPU's own timer watches the deadline too, in case the NMI timer loses a tick and stops. */
static void watch_by_nmi(const struct cpu *cpu)
{
    if (cpu->index == 0 && cpu->alarm.running && deadline_ticks)
        nmi_timer_start(keeps_timers);
}

static uint64_t next_deadline_check(uint64_t deadline)
{
    return is_overdue(clock_ticks()) ? deadline_in_us(OVERDUE_PERIOD_US).ticks : deadline;
}

/*
 * Sets the timer for the next tick or the deadline. A handler may interrupt this and rearm too. It
 * only moves times later, so at worst the timer then fires early.
 */
static void rearm(struct cpu *cpu)
{
    uint64_t due = cpu->alarm.due_ticks;
    uint64_t next = due ? due : UINT64_MAX;
    uint64_t deadline = deadline_ticks;

    if (!cpu->alarm.running)
        return;
    if (deadline && deadline < next)
        next = min_u64(next, next_deadline_check(deadline));
    timer_set(next == UINT64_MAX ? 0 : next);
}

void alarm_set_deadline(struct deadline deadline, interrupt_handler *handler)
{
    deadline_handler = handler;
    deadline_ticks = deadline.ticks;
    watch_by_nmi(cpu_self());
    rearm(cpu_self());
}

void alarm_clear_deadline(void)
{
    deadline_ticks = 0;
    if (cpu_self()->alarm.running)
        nmi_timer_stop();
    rearm(cpu_self());
}

static bool timer_interrupts(const struct cpu *cpu)
{
    timer_set(clock_ticks());
    POLL_SPINNING (deadline_in_us(PROOF_LIMIT_US)) {
        if (cpu->alarm.has_expired)
            return true;
    }
    return false;
}

static enum alarm_reach try_timers(const struct cpu *cpu)
{
    if (!cpu->alarm.running)
        return ALARM_NEVER;
    if (nmi_timer_prove(keeps_timers, deadline_in_us(PROOF_LIMIT_US)))
        return ALARM_ALWAYS;
    if (!timer_interrupts(cpu))
        return ALARM_NEVER;
    return CPU_TIMER_IS_URGENT ? ALARM_ALWAYS : ALARM_UNMASKED;
}

enum alarm_reach alarm_prove(void)
{
    static bool tried;
    static enum alarm_reach reach;

    if (!tried)
        reach = try_timers(cpu_self());
    tried = true;
    return reach;
}

/* From 0.5 to 1.5 periods, by the high bits of a linear congruential generator. */
static uint64_t next_interval(struct cpu *cpu, uint64_t period)
{
    cpu->alarm.jitter = cpu->alarm.jitter * JITTER_MULTIPLIER + 1;
    return period / 2 + (uint64_t)((unsigned __int128)cpu->alarm.jitter * period >> 64) + 1;
}

static void begin_ticks(struct cpu *cpu)
{
    if (tick.period && tick.source == TICK_TIMER) {
        cpu->alarm.due_ticks = clock_ticks() + next_interval(cpu, tick.period);
    } else if (tick.period) {
        pmu_open(cpu);
        cpu->alarm.has_pmu = true;
        pmu_set(next_interval(cpu, tick.period));
    }
}

static void end_ticks(struct cpu *cpu)
{
    cpu->alarm.due_ticks = 0;
    if (cpu->alarm.has_pmu) {
        cpu->alarm.has_pmu = false;
        pmu_close(cpu);
    }
}

/* Takes the fastest of three, because a guest's cycle counter stops while its host runs. */
static uint64_t measure_cycle_hz(struct cpu *cpu)
{
    uint64_t fastest = 0;

    pmu_open(cpu);
    for (unsigned i = 0; i < 3; i++) {
        uint64_t start = clock_ticks();
        uint32_t first = pmu_cycles();

        clock_delay_us(CALIBRATION_US);

        uint64_t cycles = pmu_cycles() - first;
        fastest = max_u64(fastest, cycles * 1000000000 / clock_ticks_to_ns(clock_ticks() - start));
    }
    pmu_close(cpu);
    return fastest;
}

const char *alarm_start_ticks(enum tick_source source, unsigned hz, interrupt_handler *handler)
{
    struct cpu *cpu = cpu_self();
    const char *why_not = interrupt_unavailable();

    if (!why_not && source == TICK_PMU)
        why_not = pmu_unavailable();
    if (why_not)
        return why_not;

    uint64_t period =
        source == TICK_PMU ? min_u64(measure_cycle_hz(cpu) / hz, INT32_MAX / 2) : clock_hz() / hz;
    if (!period)
        return "the PMU's cycle counter does not count";
    tick.source = source;
    tick.handler = handler;
    tick.missed = 0;
    tick.period = period;
    begin_ticks(cpu);
    rearm(cpu);
    return NULL;
}

uint64_t alarm_stop_ticks(void)
{
    uint64_t period = atomic_exchange(&tick.period, 0);
    uint64_t now = clock_ticks();

    /* A CPU whose interrupts are still masked has not yet counted the ticks that it missed. */
    for (const struct cpu *cpu = cpus; cpu && period; cpu = cpu->next) {
        uint64_t due = cpu->alarm.due_ticks;

        if (due && now > due)
            tick.missed += (now - due) / period;
    }
    end_ticks(cpu_self());
    rearm(cpu_self());
    return tick.missed;
}

void cpu_sleep_briefly(void)
{
    const struct cpu_alarm *alarm = &cpu_self()->alarm;

    if (!alarm->running)
        cpu_relax();
    else if (alarm->has_expired)
        timer_sleep(deadline_in_us(SLEEP_US).ticks);
    else /* Tries the timer first: it is not safe to sleep on one that has never fired. */
        timer_set(clock_ticks());
}

void cpu_pause(unsigned *rounds)
{
    if (++*rounds % SPINS_PER_SLEEP)
        cpu_relax();
    else
        cpu_sleep_briefly();
}

enum error alarm_check_deadline(const struct trap *trap)
{
    /* Spares a CPU that is leaving for firmware: abandoned there, it would lose its alarms. */
    if (!is_overdue(clock_ticks()) || !cpu_self()->alarm.running)
        return OK;
    if (cpu_self()->index == 0)
        return deadline_handler(trap);
    /* The boot CPU may have masked its own timer. If it is out of reach, the next check retries. */
    enum error error = interrupt_send(&cpus[0], CPU_SIGNAL_URGENT, alarm_check_deadline);
    return error == ERR_NOT_FOUND ? OK : error;
}

/* The next tick is counted from the handler's end, so that no rate can starve the CPU. */
void alarm_expired(const struct trap *trap)
{
    struct cpu *cpu = cpu_self();
    uint64_t period = tick.period;
    uint64_t due = cpu->alarm.due_ticks;
    uint64_t now = clock_ticks();

    cpu->alarm.has_expired = true;
    /* This interrupted alarm_suspend(), which cannot finish while the timer asserts its line. */
    if (!cpu->alarm.running) {
        timer_set(0);
        return;
    }
    if (!period) {
        cpu->alarm.due_ticks = 0;
    } else if (due && now + period / EARLY_TICK_PARTS >= due) {
        if (now >= due + period)
            tick.missed += (now - due) / period;
        interrupt_run(tick.handler, trap);
        cpu->alarm.due_ticks = clock_ticks() + next_interval(cpu, period);
    }
    if (is_overdue(now))
        interrupt_run(alarm_check_deadline, trap);
    rearm(cpu);
}

void alarm_overflowed(const struct trap *trap)
{
    struct cpu *cpu = cpu_self();

    if (cpu->alarm.has_pmu && tick.period) {
        interrupt_run(tick.handler, trap);
        pmu_set(next_interval(cpu, tick.period));
    } else {
        /* The counter overflowed just before it was to be closed. This keeps it from repeating. */
        pmu_set(INT32_MAX);
    }
}

void alarm_resume(struct cpu *cpu)
{
    cpu->alarm.running = true;
    begin_ticks(cpu);
    watch_by_nmi(cpu);
    rearm(cpu);
}

void alarm_suspend(struct cpu *cpu)
{
    cpu->alarm.running = false;
    end_ticks(cpu);
    if (cpu->index == 0)
        nmi_timer_stop();
    timer_set(0);
}
