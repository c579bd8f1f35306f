/*
 * A made-up machine under the harness: exceptions, a timer, other CPUs, an MMU and an image.
 *
 * It stands in for what only an image has, and for arch/common/smp.c. Those names must not reach
 * other programs through the archive, so this is a header, which one file of a program includes.
 * Everything runs on one thread, and a wait moves the clock instead of taking time.
 */
#pragma once

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include "arch/alarm.h"
#include "arch/common/trap.h"
#include "arch/mmu.h"
#include "arch/smp.h"
#include "arch/unwind/symbols.h"
#include "arch/user.h"
#include "drivers/console/log.h"
#include "mm/live.h"
#include "tests/host/expect.h"

#define MACHINE_CPUS 3
#define MACHINE_STACK_WORDS 256
#define MACHINE_MAX_TRIES 16
#define MACHINE_STEP_US 100000

/* Offsets in the image. `leaf` was called by `caller`. */
#define IN_LEAF 0x110
#define IN_CALLER 0x220

/* What the machine does goes into the log too, so that a test can check the order of things. */
#define EVENT(...) log_line("@" __VA_ARGS__)

enum temper {
    CPU_WORKS,
    CPU_HANGS, /* until it is interrupted */
    CPU_DEAF,  /* hangs, and takes no interrupt */
    CPU_ABSENT,
};

static struct {
    /* For a test to set. */
    enum temper tempers[MACHINE_CPUS];
    const char *format_unavailable, *tick_unavailable, *user_unavailable, *smp_unavailable;
    enum error invalidate_error;

    bool started, busy[MACHINE_CPUS];
    interrupt_handler *on_deadline, *on_tick;
    struct deadline deadline;
    uintptr_t stacks[MACHINE_CPUS][MACHINE_STACK_WORDS];
    jmp_buf tries[MACHINE_MAX_TRIES];
    unsigned depth;
    uintptr_t redirected_sp;
    enum error thrown;
} machine;

/* The seven bytes before IN_CALLER are, or end in, an indirect call on either architecture. */
__attribute__((section("made_up_text"), aligned(CPU_GRANULE_BYTES)))
const char image_text_start[CPU_GRANULE_BYTES] = {
    [IN_CALLER - 7] = '\xff', '\x94', 0, 0, 0, '\x3f', '\xd6'};
extern const char image_start[CPU_GRANULE_BYTES] __attribute__((alias("image_text_start")));
const struct image_symbol image_symbols[] = {{0x100, 0}, {0x200, 5}};
const uint32_t image_symbol_count = COUNT_OF(image_symbols);
const char image_symbol_names[] = "leaf\0caller";
const uint32_t image_hints[1];
const uint32_t image_hint_count = 0;

static inline uintptr_t machine_code(uintptr_t offset)
{
    return (uintptr_t)image_text_start + offset;
}

static inline uintptr_t *machine_stack(void)
{
    return machine.stacks[cpu_self()->index];
}

/* Each CPU stands in `leaf`, under `callers` frames of `caller`. */
static inline void machine_lay_chain(uintptr_t *stack, size_t callers)
{
    for (size_t i = 0; i <= callers; i++) {
        stack[2 * i] = i < callers ? (uintptr_t)&stack[2 * i + 2] : 0;
        stack[2 * i + 1] = i < callers ? machine_code(IN_CALLER) : UNWIND_MARK_END;
    }
}

static inline void machine_start(void)
{
    for (unsigned i = 0; i < MACHINE_CPUS; i++) {
        uintptr_t *stack = machine.stacks[i];

        cpus[i].index = i;
        cpus[i].described.id = 0x10 * i;
        cpus[i].next = i + 1 < MACHINE_CPUS ? &cpus[i + 1] : NULL;
        cpus[i].alarm.running = true;
        cpus[i].stacks[CPU_TASK_STACK] =
            (struct stack){(uintptr_t)stack, (uintptr_t)(stack + MACHINE_STACK_WORDS)};
        machine_lay_chain(stack, 1);
    }
}

static inline struct unwind_registers machine_registers(void)
{
    return (struct unwind_registers){machine_code(IN_LEAF), (uintptr_t)machine_stack(),
                                     (uintptr_t)machine_stack(), 0};
}

static inline void machine_trap(struct trap trap)
{
    machine.redirected_sp = 0;
    trap_dispatch(&trap);
    if (machine.redirected_sp)
        recovery_resume(machine.redirected_sp, machine.thrown);
}

static inline void machine_fault(enum fault_kind kind, enum fault_access access, uint64_t address)
{
    struct unwind_registers at = machine_registers();

    machine_trap((struct trap){.fault = {kind, access, .address = vaddr(address)}, .at = &at});
}

static inline void machine_interrupt(interrupt_handler *handler)
{
    struct unwind_registers at = machine_registers();
    enum error error = handler(&(struct trap){.at = &at});

    if (error != OK)
        cpu_throw(error);
}

/* Keeps the boot CPU at work for that long, with the watchdog's interrupts. */
static inline void machine_spin(uint64_t microseconds)
{
    for (uint64_t spent = 0; spent < microseconds; spent += MACHINE_STEP_US) {
        host_clock_skew_ns += MACHINE_STEP_US * UINT64_C(1000);
        if (machine.on_deadline && deadline_passed(machine.deadline))
            machine_interrupt(machine.on_deadline);
    }
}

/* A try's "stack pointer" lies in the CPU's made-up stack, and tells its depth. */
enum error recovery_call(cpu_function *function, void *argument, uintptr_t *sp)
{
    const unsigned depth = machine.depth++;

    assert_in_range(depth, 0, MACHINE_MAX_TRIES - 1);
    *sp = (uintptr_t)&machine_stack()[depth];
    if (setjmp(machine.tries[depth]) == 0) {
        function(argument);
        machine.thrown = OK;
    }
    machine.depth = depth;
    return machine.thrown;
}

void recovery_resume(uintptr_t sp, enum error error)
{
    machine.thrown = error;
    longjmp(machine.tries[(uintptr_t *)sp - machine_stack()], 1);
}

void trap_redirect(struct trap_frame *frame, uintptr_t sp, enum error error)
{
    (void)frame;
    machine.redirected_sp = sp;
    machine.thrown = error;
}

void cpu_halt(void)
{
    abort();
}

void cpu_call_as_root(cpu_function *function, void *argument)
{
    function(argument);
}

void fault_describe(const struct fault *fault, char *text, size_t bytes)
{
    snprintf(text, bytes, "a bad %s", fault_access_name(fault->access));
}

bool trap_register(const struct trap *trap, size_t index, struct trap_register *result)
{
    static const char *const names[] = {"r0", "r1", "r2", "r3"};

    (void)trap;
    if (index < COUNT_OF(names))
        *result = (struct trap_register){names[index], 0xa0 + index};
    return index < COUNT_OF(names);
}

void alarm_set_deadline(struct deadline deadline, interrupt_handler *handler)
{
    machine.deadline = deadline;
    machine.on_deadline = handler;
}

enum alarm_reach alarm_prove(void)
{
    return ALARM_ALWAYS;
}

const char *interrupt_unavailable(void)
{
    return NULL;
}

void alarm_clear_deadline(void)
{
    machine.on_deadline = NULL;
}

const char *alarm_start_ticks(enum tick_source source, unsigned hz, interrupt_handler *handler)
{
    EVENT("ticks source=%d hz=%u", source, hz);
    machine.on_tick = machine.tick_unavailable ? NULL : handler;
    return machine.tick_unavailable;
}

uint64_t alarm_stop_ticks(void)
{
    EVENT("no ticks");
    machine.on_tick = NULL;
    return 0;
}

const char *smp_unavailable(void)
{
    return machine.smp_unavailable;
}

unsigned smp_start(void)
{
    unsigned online = 0;

    EVENT("start CPUs");
    machine.started = true;
    for (struct cpu *cpu = cpus; cpu; cpu = cpu->next) {
        online += smp_is_online(cpu);
        if (!smp_is_online(cpu))
            cpu->work = (struct cpu_work){.failure = "it is absent", .failure_code = -7};
    }
    return online;
}

enum error smp_stop(void)
{
    EVENT("stop CPUs");
    machine.started = false;
    return memchr(machine.busy, true, MACHINE_CPUS) ? ERR_TIMEOUT : OK;
}

bool smp_is_online(const struct cpu *cpu)
{
    return cpu->index == 0 || (machine.started && machine.tempers[cpu->index] != CPU_ABSENT);
}

bool smp_is_busy(const struct cpu *cpu)
{
    return machine.busy[cpu->index];
}

static inline enum error machine_try_on(struct cpu *cpu, cpu_function *function, void *argument)
{
    host_cpu = cpu;
    cpu->work.result = cpu_try(function, argument);
    host_cpu = cpus;
    return cpu->work.result;
}

enum error smp_post(struct cpu *cpu, cpu_function *function, void *argument)
{
    if (!smp_is_online(cpu) || smp_is_busy(cpu))
        return ERR_BUSY;
    machine.busy[cpu->index] = true;
    if (machine_try_on(cpu, function, argument) != OK || machine.tempers[cpu->index] == CPU_WORKS)
        machine.busy[cpu->index] = false;
    return OK;
}

enum error smp_wait(struct cpu *cpu, struct deadline deadline)
{
    while (smp_is_busy(cpu) && !deadline_passed(deadline))
        machine_spin(MACHINE_STEP_US);
    return smp_is_busy(cpu) ? ERR_BUSY : cpu->work.result;
}

static inline void machine_take_signal(void *handler)
{
    machine_interrupt(*(interrupt_handler **)handler);
}

enum error interrupt_send(struct cpu *cpu, enum cpu_signal signal, interrupt_handler *handler)
{
    /* An ordinary one would not reach a CPU that has masked its interrupts. */
    assert_int_equal(signal, CPU_SIGNAL_URGENT);
    if (machine.tempers[cpu->index] != CPU_DEAF &&
        machine_try_on(cpu, machine_take_signal, &handler) != OK)
        machine.busy[cpu->index] = false;
    return OK;
}

const char *mmu_format_unavailable(const struct paging_format *format)
{
    return format == paging_formats[0] ? NULL : machine.format_unavailable;
}

uint64_t mmu_largest_page_bytes(void)
{
    return GIB;
}

unsigned mmu_physical_bits(void)
{
    return 52;
}

uint64_t mmu_uniform_bytes(paddr_t address)
{
    return BIT(52) - address.value;
}

void mmu_use_tables(const struct paging_format *format, paddr_t root)
{
    assert_int_not_equal(root.value, 0);
    EVENT("tables %s", format->name);
}

void mmu_publish(void)
{
    /* No hardware walks these tables. */
}

enum error mmu_invalidate(vaddr_t start, uint64_t bytes)
{
    assert_true(start.value && bytes);
    return machine.invalidate_error;
}

void mmu_publish_code(vaddr_t start, uint64_t bytes)
{
    assert_memory_equal(vaddr_pointer(start), image_text_start, bytes);
    EVENT("code published");
}

const char *user_unavailable(void)
{
    return machine.user_unavailable;
}

struct unwind_user user_describe(struct stack stack, vaddr_t text_alias, unwind_reader *read)
{
    return (struct unwind_user){stack, text_alias.value, text_alias.value, read, 8};
}

/* Where the host has what the live tables map at that address. */
static inline void *machine_resolve(uint64_t address)
{
    return identity_pointer(mm_lookup(mm_active(), vaddr(address)).address);
}

bool user_read64(vaddr_t address, uint64_t *value)
{
    *value = *(const uint64_t *)machine_resolve(address.value);
    return true;
}

struct user_job {
    user_function *function;
    void *argument;
    uint64_t *result;
};

static inline void machine_run_user(void *argument)
{
    const struct user_job *job = argument;

    *job->result = job->function(job->argument);
}

enum error user_call(const struct unwind_user *user, user_function *function, void *argument,
                     uint64_t *result, struct fault *expected)
{
    assert_null(expected);
    cpu_self()->user = user;
    cpu_self()->user_call_fp = (uintptr_t)machine_stack();
    return cpu_try(machine_run_user, &(struct user_job){function, argument, result});
}
