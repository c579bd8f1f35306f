/* Entering Plumb's world and leaving it, in the order that both architectures need. */
#include "arch/common/world.h"

#include "arch/common/alarm.h"
#include "arch/common/interrupt.h"
#include "arch/common/trap.h"
#include "arch/mmu.h"
#include "arch/tlb.h"

struct call {
    cpu_function *function;
    void *argument;
};

static struct world_tables tables;
static bool boot_cpu_inside;

const struct world_tables *world_current_tables(void)
{
    return &tables;
}

/* Moves the CPU onto Plumb's tables, if there are any yet, and turns on its interrupts. */
static void activate(struct cpu *cpu)
{
    if (tables.format) {
        world_load_tables(cpu, &tables);
        world_open(cpu);
        if (interrupt_open(cpu)) {
            alarm_resume(cpu);
            controller_unmask(cpu);
        }
    }
    cpu->switching_worlds = false;
}

/* Turns off interrupts and machine errors, so that the tables can change. */
static void quiesce(struct cpu *cpu)
{
    cpu->switching_worlds = true;
    /* For a test that was abandoned in an address space of its own. */
    tlb_leave();
    if (interrupt_can_reach(cpu)) {
        alarm_suspend(cpu);
        interrupt_close(cpu);
    }
    trap_await_errors();
    world_close(cpu);
}

static void deactivate(struct cpu *cpu)
{
    if (tables.format) {
        quiesce(cpu);
        world_restore_tables(cpu);
    }
}

void mmu_use_tables(const struct paging_format *format, paddr_t root)
{
    struct cpu *cpu = cpu_self();

    quiesce(cpu);
    tables = (struct world_tables){format, root};
    activate(cpu);
}

static void enter(struct cpu *cpu)
{
    cpu->switching_worlds = true;
    if (!cpu->errata_matched) {
        cpu->errata = errata_detect();
        cpu->errata_matched = true;
    }
    world_enter(cpu);
    if (cpu->index == 0)
        boot_cpu_inside = true;
}

static void leave(struct cpu *cpu)
{
    if (cpu->index == 0)
        boot_cpu_inside = false;
    world_leave(cpu);
}

static void run_inside(void *argument)
{
    /* Copied first: Plumb's tables need not map firmware's stack. */
    struct call call = *(struct call *)argument;

    activate(cpu_self());
    call.function(call.argument);
    deactivate(cpu_self());
}

void cpu_run_in_world(struct cpu *cpu, cpu_function *function, void *argument)
{
    struct call call = {function, argument};

    enter(cpu);
    call_on_stack(run_inside, &call, cpu->stacks[CPU_TASK_STACK].high, &cpu->firmware_sp);
    leave(cpu);
}

void cpu_call_as_root(cpu_function *function, void *argument)
{
    uintptr_t unused;

    call_on_stack(function, argument, 0, &unused);
    trap_await_errors();
}

static void run_outside(void *argument)
{
    const struct call *call = argument;

    leave(&cpus[0]);
    call->function(call->argument);
    enter(&cpus[0]);
}

struct cpu *cpu_find_self(void)
{
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);

    for (struct cpu *cpu = cpus; cpu; cpu = cpu->next) {
        for (size_t i = 0; i < CPU_STACK_COUNT; i++) {
            if (frame >= cpu->stacks[i].low && frame < cpu->stacks[i].high)
                return cpu;
        }
    }
    return NULL;
}

void cpu_call_firmware(cpu_function *function, void *argument)
{
    struct call call = {function, argument};
    uintptr_t task_sp;

    if (!boot_cpu_inside) {
        function(argument);
        return;
    }
    uint64_t irq_state = cpu_irq_state();

    deactivate(&cpus[0]);
    call_on_stack(run_outside, &call, cpus[0].firmware_sp, &task_sp);
    activate(&cpus[0]);
    cpu_irq_restore(irq_state);
}
