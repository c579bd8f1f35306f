/* A CPU without work halts until a signal comes. */
#include "arch/world.h"

void launch_idle(const atomic_uint *word, unsigned value)
{
    cpu_irq_mask();
    /* STI takes effect one instruction late, so the wake-up cannot slip in before the halt. */
    if (*word == value && interrupt_can_reach(cpu_self()))
        __asm__ volatile("sti; hlt" : : : "memory");
    cpu_irq_restore(interrupt_can_reach(cpu_self()));
}

enum error launch_wake(struct cpu *cpu)
{
    enum error error = interrupt_send(cpu, CPU_SIGNAL_ORDINARY, NULL);

    /* One that is out of reach is not asleep. */
    return error == ERR_NOT_FOUND ? OK : error;
}
