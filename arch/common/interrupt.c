#include "arch/common/interrupt.h"

#include "arch/clock.h"
#include "arch/common/trap.h"

/*
 * cpu->signal_state. A signal is raised only on a CPU that is open, and a CPU closes only when none
 * is raised, so none can arrive in firmware's world.
 */
#define RAISED(signal) (1U << (signal))
#define OPEN RAISED(CPU_SIGNAL_COUNT)

/* The sender may be a virtual CPU that is off its host. */
#define DELIVERY_LIMIT_US 5000000

static const char *why_unavailable;

void interrupt_set_unavailable(const char *why)
{
    why_unavailable = why;
}

const char *interrupt_unavailable(void)
{
    return why_unavailable ? why_unavailable : cpu_self()->why_no_interrupts;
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
    /* Counts as a lock so that no timeout lands here: raised but unsent, a signal blocks others. */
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

    /* Under its own cpu_try(), a handler's fault cannot satisfy a probe that it interrupted. */
    if (cpu_try(call_handler, &call) == OK && call.result != OK && trap_can_abandon(trap))
        trap_abandon(trap, call.result);
}

bool interrupt_receive(enum cpu_signal signal, const struct trap *trap)
{
    struct cpu *cpu = cpu_self();

    /* Clears the signal before running the handler, so that a new request raises it again. */
    if (!(atomic_fetch_and(&cpu->signal_state, ~RAISED(signal)) & RAISED(signal)))
        return false;

    interrupt_handler *handler = atomic_exchange(&cpu->signal_handlers[signal], NULL);
    if (handler)
        interrupt_run(handler, trap);
    return true;
}

bool interrupt_open(struct cpu *cpu)
{
    cpu->why_no_interrupts = why_unavailable ? why_unavailable : controller_open(cpu);
    if (cpu->why_no_interrupts)
        return false;
    for (size_t i = 0; i < CPU_SIGNAL_COUNT; i++)
        cpu->signal_handlers[i] = NULL;
    cpu->signal_state = OPEN;
    return true;
}

void interrupt_close(struct cpu *cpu)
{
    controller_unmask(cpu);
    POLL_SPINNING (deadline_in_us(DELIVERY_LIMIT_US)) {
        unsigned none_raised = OPEN;

        if (atomic_compare_exchange_strong(&cpu->signal_state, &none_raised, 0))
            break;
    }
    /* A signal that has not arrived by the deadline is dropped. */
    cpu->signal_state = 0;
    controller_close(cpu);
}
