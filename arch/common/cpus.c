/* Per-CPU data and stacks, sized at run time. */
#include "arch/cpu.h"
#include "arch/inline/offsets.h"

#define START_STACK_BYTES (4 * KIB)

_Static_assert(offsetof(struct cpu, self) == CPU_OFFSET_SELF, "");
_Static_assert(offsetof(struct cpu, described.id) == CPU_OFFSET_ID, "");
_Static_assert(offsetof(struct cpu, start_sp) == CPU_OFFSET_START_SP, "");
_Static_assert(offsetof(struct cpu, next) == CPU_OFFSET_NEXT, "");

static const uint64_t stack_bytes[CPU_STACK_COUNT] = CPU_STACK_BYTES;

struct cpu *cpus;
unsigned cpu_count;

/* The running CPU counts even if firmware's tables leave it out. */
unsigned cpus_count(const struct machine *machine)
{
    uint64_t own_id = cpu_hardware_id();
    unsigned count = 1;

    for (size_t i = 0; i < machine->cpu_count; i++)
        count += machine->cpus[i].id != own_id;
    return count;
}

static uint64_t array_bytes(unsigned count)
{
    return align_up(count * (sizeof(struct cpu) + START_STACK_BYTES), CPU_GRANULE_BYTES);
}

uint64_t cpus_memory_bytes(const struct machine *machine)
{
    unsigned count = cpus_count(machine);
    uint64_t bytes = array_bytes(count);

    for (size_t i = 0; i < CPU_STACK_COUNT; i++)
        bytes += count * (CPU_GRANULE_BYTES + stack_bytes[i]);
    return bytes;
}

static void add_cpu(struct machine_cpu described, uintptr_t *next_stack)
{
    struct cpu *cpu = &cpus[cpu_count];

    *cpu = (struct cpu){.self = cpu, .index = cpu_count++, .described = described};
    for (size_t i = 0; i < CPU_STACK_COUNT; i++) {
        uintptr_t low = *next_stack + CPU_GRANULE_BYTES;

        cpu->stacks[i] = (struct stack){low, low + stack_bytes[i]};
        *next_stack = cpu->stacks[i].high;
    }
}

void cpus_init(const struct machine *machine, void *memory)
{
    uintptr_t next_stack = (uintptr_t)memory + array_bytes(cpus_count(machine));

    cpus = memory;
    cpu_count = 0;
    add_cpu((struct machine_cpu){.id = cpu_hardware_id(), .uid = MACHINE_NO_UID}, &next_stack);
    for (size_t i = 0; i < machine->cpu_count; i++) {
        if (machine->cpus[i].id == cpus[0].described.id)
            cpus[0].described = machine->cpus[i];
        else
            add_cpu(machine->cpus[i], &next_stack);
    }
    for (unsigned i = 0; i < cpu_count; i++) {
        cpus[i].next = i + 1 < cpu_count ? &cpus[i + 1] : NULL;
        cpus[i].start_sp = (uintptr_t)&cpus[cpu_count] + (i + 1) * START_STACK_BYTES;
    }
}
