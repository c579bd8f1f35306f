#include "arch/alarm.h"

#include "arch/world.h"

#define OVERDUE_PERIOD_US 10000
#define GUARD_LIMIT_US 2000000

#define SPINS_PER_NAP 64
#define NAP_US 100

static _Atomic uint64_t deadline_ticks; /* 0 when there is none */
static interrupt_handler *_Atomic deadline_handler;

static bool is_overdue(void)
{
    uint64_t ticks = deadline_ticks;

    return ticks && deadline_passed((struct deadline){ticks});
}

/* A handler may do the same in between. It only moves times later, so the worst is an early one. */
static void rearm(struct cpu *cpu)
{
    uint64_t next = is_overdue() ? deadline_in_us(OVERDUE_PERIOD_US).ticks : deadline_ticks;

    if (!cpu->alarm.running)
        return;
    if (next && cpu->index == 0 && timer_guard(true) == GUARD_WORKS)
        next = 0;
    if (cpu->alarm.period_ticks && (!next || cpu->alarm.due_ticks < next))
        next = cpu->alarm.due_ticks;
    timer_set(next);
}

void alarm_set_deadline(struct deadline deadline, interrupt_handler *handler)
{
    deadline_handler = handler;
    deadline_ticks = deadline.ticks;
    rearm(cpu_self());
}

void alarm_clear_deadline(void)
{
    deadline_ticks = 0;
    if (cpu_self()->alarm.running)
        timer_guard(false);
    rearm(cpu_self());
}

bool alarm_pierces_mask(void)
{
    struct deadline limit = deadline_in_us(GUARD_LIMIT_US);

    while (!CPU_TIMER_IS_URGENT && timer_guard(true) == GUARD_UNPROVEN && !deadline_passed(limit))
        cpu_relax();
    return CPU_TIMER_IS_URGENT || timer_guard(true) == GUARD_WORKS;
}

void alarm_set_tick(uint64_t period_ticks, interrupt_handler *handler)
{
    struct cpu *cpu = cpu_self();

    cpu->alarm.period_ticks = 0;
    if (period_ticks) {
        cpu->alarm.handler = handler;
        cpu->alarm.missed = 0;
        cpu->alarm.due_ticks = clock_ticks() + period_ticks;
        cpu->alarm.period_ticks = period_ticks;
    }
    rearm(cpu);
}

uint64_t alarm_missed_ticks(void)
{
    return cpu_self()->alarm.missed;
}

void cpu_pause(unsigned *rounds)
{
    const struct cpu_alarm *alarm = &cpu_self()->alarm;

    if (++*rounds % SPINS_PER_NAP || !alarm->running)
        cpu_relax();
    else if (alarm->has_expired)
        timer_nap(deadline_in_us(NAP_US).ticks);
    else
        timer_set(clock_ticks()); /* Nothing sleeps on a timer that has not been seen to work. */
}

enum error alarm_check_deadline(const struct trap *trap)
{
    if (!is_overdue())
        return OK;
    if (cpu_self()->index == 0)
        return deadline_handler(trap);
    /* The boot CPU may be deaf to its own timer. If it is out of reach, the next try may do. */
    enum error error = interrupt_send(&cpus[0], CPU_SIGNAL_URGENT, alarm_check_deadline);
    return error == ERR_NOT_FOUND ? OK : error;
}

void alarm_expired(const struct trap *trap)
{
    struct cpu *cpu = cpu_self();
    uint64_t period = cpu->alarm.period_ticks;
    uint64_t now = clock_ticks();

    cpu->alarm.has_expired = true;
    if (period && now >= cpu->alarm.due_ticks) {
        uint64_t missed = (now - cpu->alarm.due_ticks) / period;

        cpu->alarm.missed += missed;
        cpu->alarm.due_ticks += (missed + 1) * period;
        interrupt_run(cpu->alarm.handler, trap);
    }
    if (is_overdue())
        interrupt_run(alarm_check_deadline, trap);
    rearm(cpu);
}

void alarm_resume(struct cpu *cpu)
{
    cpu->alarm.running = true;
    rearm(cpu);
}

void alarm_suspend(struct cpu *cpu)
{
    cpu->alarm.running = false;
    if (cpu->index == 0)
        timer_guard(false);
    timer_set(0);
}
