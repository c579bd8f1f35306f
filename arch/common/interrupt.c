#include "arch/interrupt.h"

#include "arch/clock.h"
#include "arch/common/world.h"

/*
 * cpu->signal_state. A signal is raised only on a CPU that is open, and a CPU closes only when none
 * is raised, so none can arrive in firmware's world.
 */
#define RAISED(signal) (1U << (signal))
#define OPEN RAISED(CPU_SIGNAL_COUNT)

/* The sender may be a virtual CPU that is off its host. */
#define DELIVERY_LIMIT_US 5000000

static const char *refusal;

void interrupt_set_unavailable(const char *why)
{
    refusal = why;
}

const char *interrupt_unavailable(void)
{
    return refusal ? refusal : cpu_self()->why_no_interrupts;
}

bool interrupt_can_reach(const struct cpu *cpu)
{
    return cpu->signal_state & OPEN;
}

static enum error raise_and_send(struct cpu *cpu, enum cpu_signal signal,
                                 interrupt_handler *handler)
{
    unsigned state = cpu->signal_state;

    if (!interrupt_can_reach(cpu_self()) || !(state & OPEN))
        return ERR_NOT_FOUND;
    if (handler)
        cpu->signal_handlers[signal] = handler;
    while (!atomic_compare_exchange_weak(&cpu->signal_state, &state, state | RAISED(signal))) {
        if (!(state & OPEN))
            return ERR_NOT_FOUND;
    }
    if (state & RAISED(signal))
        return OK;

    enum error error = controller_send(cpu, signal);
    if (error != OK)
        cpu->signal_state &= ~RAISED(signal);
    return error;
}

enum error interrupt_send(struct cpu *cpu, enum cpu_signal signal, interrupt_handler *handler)
{
    /* Counted as a lock: a signal that is raised but never sent would block all later ones. */
    cpu_self()->locks_held++;

    enum error error = raise_and_send(cpu, signal, handler);
    cpu_self()->locks_held--;
    return error;
}

struct call {
    interrupt_handler *handler;
    const struct trap *trap;
    enum error result;
};

static void call_handler(void *argument)
{
    struct call *call = argument;

    call->result = call->handler(call->trap);
}

void interrupt_run(interrupt_handler *handler, const struct trap *trap)
{
    struct call call = {handler, trap, OK};

    /* A fault in the handler is reported, and is not taken for one that a probe below expects. */
    if (cpu_try(call_handler, &call) == OK && call.result != OK && trap_can_abandon(trap))
        trap_abandon(trap, call.result);
}

bool interrupt_receive(enum cpu_signal signal, const struct trap *trap)
{
    struct cpu *cpu = cpu_self();

    /* Lowered first: whatever is asked from here on raises it again. */
    if (!(atomic_fetch_and(&cpu->signal_state, ~RAISED(signal)) & RAISED(signal)))
        return false;

    interrupt_handler *handler = atomic_exchange(&cpu->signal_handlers[signal], NULL);
    if (handler)
        interrupt_run(handler, trap);
    return true;
}

void interrupt_open(struct cpu *cpu)
{
    cpu->why_no_interrupts = refusal ? refusal : controller_open(cpu);
    if (cpu->why_no_interrupts)
        return;
    for (size_t i = 0; i < CPU_SIGNAL_COUNT; i++)
        cpu->signal_handlers[i] = NULL;
    cpu->signal_state = OPEN;
    alarm_resume(cpu);
    controller_admit(cpu);
}

void interrupt_close(struct cpu *cpu)
{
    if (!interrupt_can_reach(cpu))
        return;

    struct deadline deadline = deadline_in_us(DELIVERY_LIMIT_US);
    unsigned quiet = OPEN;

    alarm_suspend(cpu);
    controller_admit(cpu);
    while (!atomic_compare_exchange_strong(&cpu->signal_state, &quiet, 0)) {
        quiet = deadline_passed(deadline) ? quiet : OPEN;
        cpu_relax();
    }
    controller_close(cpu);
}
