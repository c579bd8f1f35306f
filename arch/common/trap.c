#include "arch/common/trap.h"

#include "arch/io.h"

/* A fault is reported, and so is a fault in that report. A third report would only fault again. */
#define MAX_REPORT_DEPTH 2

struct recovery {
    struct recovery *outer;
    uintptr_t sp;
    struct fault *expected; /* set for a probe */
};

static trap_reporter *_Atomic reporter;
static trap_reporter *_Atomic observer;

trap_reporter *trap_set_reporter(trap_reporter *new_reporter)
{
    return atomic_exchange(&reporter, new_reporter);
}

void trap_set_observer(trap_reporter *new_observer)
{
    observer = new_observer;
}

/* Always inline, so that backtraces name cpu_try() or cpu_probe() and nothing between. */
static ALWAYS_INLINE enum error call_with_recovery(cpu_function *function, void *argument,
                                                   struct fault *expected)
{
    struct cpu *cpu = cpu_self();
    struct recovery recovery = {.outer = cpu->recovery, .expected = expected};
    uint64_t irq_state = cpu_irq_state();
    uint64_t read_epoch = atomic_load_explicit(&cpu->read_epoch, memory_order_relaxed);

    /* Orders the record before the pointer to it, for a handler on this CPU. */
    atomic_signal_fence(memory_order_release);
    cpu->recovery = &recovery;
    enum error error = recovery_call(function, argument, &recovery.sp);
    cpu->recovery = recovery.outer;
    if (error != OK) {
        /* Code that was abandoned inside a lookup would hold up every later grace period. */
        atomic_store(&cpu->read_epoch, read_epoch);
        cpu_irq_restore(irq_state);
    }
    return error;
}

enum error cpu_try(cpu_function *function, void *argument)
{
    return call_with_recovery(function, argument, NULL);
}

enum error cpu_probe(cpu_function *function, void *argument, struct fault *fault)
{
    return call_with_recovery(function, argument, fault);
}

/* Skips probes, which catch only faults, and a cpu_try() that has not yet saved its registers. */
static struct recovery *innermost_try(void)
{
    struct recovery *recovery = cpu_self()->recovery;

    while (recovery && (recovery->expected || !recovery->sp))
        recovery = recovery->outer;
    return recovery;
}

static uintptr_t resume_point(void)
{
    struct recovery *recovery = innermost_try();

    if (!recovery)
        cpu_halt();
    return recovery->sp;
}

void cpu_throw(enum error error)
{
    recovery_resume(resume_point(), error);
}

bool cpu_is_trying(const struct recovery *recovery)
{
    const struct recovery *each = cpu_self()->recovery;

    while (each && each != recovery)
        each = each->outer;
    return each != NULL;
}

bool trap_can_abandon(const struct trap *trap)
{
    const struct stack *task = &cpu_self()->stacks[CPU_TASK_STACK];
    struct recovery *recovery = cpu_self()->recovery;

    if (!trap->unprivileged && (trap->at->sp < task->low || trap->at->sp > task->high))
        return false;
    while (recovery &&
           (recovery->expected || recovery->sp < task->low || recovery->sp > task->high))
        recovery = recovery->outer;
    return recovery != NULL;
}

void trap_abandon(const struct trap *trap, enum error error)
{
    trap_redirect(trap->frame, resume_point(), error);
}

void trap_conclude(const struct trap *trap)
{
    trap_redirect(trap->frame, cpu_self()->recovery->sp, OK);
}

static void observe(void *trap)
{
    trap_reporter *current = observer;

    if (current)
        current(trap);
}

/* The observer does not see faults in handlers. If it faults itself, it is removed. */
static void show_observer(const struct trap *trap)
{
    if (observer && trap_can_abandon(trap) && cpu_try(observe, (void *)trap) != OK)
        observer = NULL;
}

static void report(void *trap)
{
    if (reporter && cpu_self()->trap_depth <= MAX_REPORT_DEPTH)
        reporter(trap);
}

static bool is_precise(enum fault_kind kind)
{
    return kind != FAULT_MACHINE_ERROR && kind != FAULT_NMI;
}

void trap_dispatch(const struct trap *trap)
{
    struct cpu *cpu = cpu_self();
    struct recovery *probe = cpu->recovery;

    show_observer(trap);
    /* A probe has no stack pointer yet if the stack overflowed in setting it up. */
    if (probe && probe->expected && probe->sp && is_precise(trap->fault.kind)) {
        *probe->expected = trap->fault;
        trap_redirect(trap->frame, probe->sp, ERR_FAULT);
        return;
    }
    /*
     * The handler has a recovery point of its own, so a fault inside it unwinds one level at a
     * time and every exception returns in the ordinary way.
     */
    cpu->trap_depth++;
    enum error error = cpu_try(report, (void *)trap);
    cpu->trap_depth--;
    if (cpu->switching_worlds && !is_precise(trap->fault.kind)) {
        /* Resumes after one machine error only, because resuming may raise it again. */
        cpu->switching_worlds = trap->fault.kind == FAULT_NMI;
        return;
    }
    /* The interrupted code did not cause an NMI, so it is abandoned only if the reporter throws. */
    if (trap->fault.kind != FAULT_NMI || (error != OK && trap_can_abandon(trap)))
        trap_abandon(trap, error == OK ? ERR_FAULT : error);
}

struct access {
    vaddr_t address;
    uint64_t value;
};

static void read_word(void *argument)
{
    struct access *access = argument;

    access->value = mmio_read64(access->address);
}

static void read_half(void *argument)
{
    struct access *access = argument;

    access->value = mmio_read32(access->address);
}

static void write_word(void *argument)
{
    const struct access *access = argument;

    mmio_write64(access->address, access->value);
    trap_await_errors();
}

enum error probe_read32(vaddr_t address, uint32_t *value, struct fault *fault)
{
    struct access access = {.address = address};

    TRY(cpu_probe(read_half, &access, fault));
    *value = (uint32_t)access.value;
    return OK;
}

enum error probe_read64(vaddr_t address, uint64_t *value, struct fault *fault)
{
    struct access access = {.address = address};

    TRY(cpu_probe(read_word, &access, fault));
    *value = access.value;
    return OK;
}

enum error probe_write64(vaddr_t address, uint64_t value, struct fault *fault)
{
    return cpu_probe(write_word, &(struct access){address, value}, fault);
}

enum error probe_execute(vaddr_t address, struct fault *fault)
{
    return cpu_probe((cpu_function *)(uintptr_t)address.value, NULL, fault);
}
