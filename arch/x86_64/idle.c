/* A CPU without work halts until a signal comes. */
#include "arch/common/smp.h"
#include "arch/x86_64/interrupt.h"

void launch_idle(const atomic_uint *word, unsigned value)
{
    cpu_irq_mask();
    if (*word == value && interrupt_can_reach(cpu_self()))
        x86_halt();
    cpu_irq_restore(interrupt_can_reach(cpu_self()));
}

enum error launch_wake(struct cpu *cpu)
{
    enum error error = interrupt_send(cpu, CPU_SIGNAL_ORDINARY, NULL);

    /* A CPU that takes no signals does not halt, so it needs no waking. */
    return error == ERR_NOT_FOUND ? OK : error;
}
