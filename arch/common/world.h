/* Inside arch/: what its portable files and each architecture's give one another. */
#pragma once

#include "arch/clock.h"
#include "arch/interrupt.h"

/* The tables of Plumb's world. Until there is a format, it borrows firmware's. */
struct world_tables {
    const struct paging_format *format;
    paddr_t root;
};

const struct world_tables *world_current_tables(void);

/* Saves firmware's state, holds off its interrupts, and loads Plumb's vectors; and the reverse. */
void world_take_over(struct cpu *cpu);
void world_hand_back(struct cpu *cpu);

/* These run on Plumb's stack, which both sets of tables map, with interrupts masked. */
void world_load_tables(struct cpu *cpu, const struct world_tables *tables);
void world_restore_tables(struct cpu *cpu);

/* Lets machine errors in, and shuts everything out again. */
void world_open(struct cpu *cpu);
void world_close(struct cpu *cpu);

/* Completes earlier accesses, so that a machine error from one comes now, if the bus lets it. */
void world_await_errors(void);

/* Calls the function below `top`, or for 0 on this stack, over a record that ends backtraces. */
void call_on_stack(cpu_function *function, void *argument, uintptr_t top, uintptr_t *old_sp);

/* Saves the preserved registers, stores the stack pointer in *sp, calls, and returns OK. */
enum error recovery_call(cpu_function *function, void *argument, uintptr_t *sp);

/* Makes the recovery_call() that stored this stack pointer return the error. */
_Noreturn void recovery_resume(uintptr_t sp, enum error error);

/* Makes the return from this exception land, privileged, in recovery_resume(). */
void trap_redirect(struct trap_frame *frame, uintptr_t sp, enum error error);

/* The portable half of every exception. */
void trap_dispatch(const struct trap *trap);

/* Makes the return from this exception end the innermost cpu_try() with the error. */
void trap_abandon(const struct trap *trap, enum error error);

/* Makes it end the innermost cpu_try() or cpu_probe() as if its function had returned. */
void trap_conclude(const struct trap *trap);

/*
 * user_enter() goes to `start`, an alias of user_start, without privilege. That calls the function,
 * which returns to user_exit, whose exception goes to user_finish().
 */
_Noreturn void user_enter(void *argument, uintptr_t function, uintptr_t sp, uintptr_t start);
extern const char user_start[], user_exit[];
void user_finish(const struct trap *trap, uint64_t result);
uint64_t user_load(vaddr_t address);

/*
 * The interrupt controller. Opening holds off firmware's interrupts and sets up Plumb's, or gives
 * the reason why it cannot; admitting unmasks them; closing masks them and undoes the opening.
 */
const char *controller_open(struct cpu *cpu);
void controller_admit(struct cpu *cpu);
void controller_close(struct cpu *cpu);
MUST_CHECK enum error controller_send(struct cpu *cpu, enum cpu_signal signal);

void interrupt_open(struct cpu *cpu);
void interrupt_close(struct cpu *cpu);
void interrupt_run(interrupt_handler *handler, const struct trap *trap);
/* False if that signal had not been raised. */
bool interrupt_receive(enum cpu_signal signal, const struct trap *trap);

/* Has this CPU call alarm_expired() once, at about that count of clock_ticks(). 0 cancels. */
void timer_set(uint64_t ticks);

/* The same, and sleeps until then or until any interrupt. Does neither if interrupts are masked. */
void timer_nap(uint64_t ticks);

/*
 * Where the timer's interrupt is not urgent: starts or stops some urgent source that calls
 * alarm_check_deadline() on the boot CPU many times a second.
 */
enum nmi_timer_state {
    NMI_TIMER_OFF,
    NMI_TIMER_STARTED, /* but no NMI has come from it yet */
    NMI_TIMER_TICKING,
};

enum nmi_timer_state nmi_timer_start(bool may_keep);
void nmi_timer_stop(void);

/* A cycle counter, on the running CPU. Once set, it calls alarm_overflowed() that many later. */
const char *pmu_unavailable(void);
void pmu_open(struct cpu *cpu);
uint32_t pmu_cycles(void);
void pmu_set(uint32_t cycles);
void pmu_close(struct cpu *cpu);

void alarm_overflowed(const struct trap *trap);
void alarm_expired(const struct trap *trap);
enum error alarm_check_deadline(const struct trap *trap);
void alarm_resume(struct cpu *cpu);
void alarm_suspend(struct cpu *cpu);

/* Starting CPUs without firmware's help. An obstacle is a reason why not, or NULL. */
const char *launch_unavailable(bool may_keep_cpus);
const char *launch_method(void);
bool launch_needs_interrupts(void);

/* Has each CPU that is starting call smp_enter() on these tables, or passes it to smp_fail_start().
 */
void launch_cpus(const struct world_tables *tables);
/* Puts away a CPU that has returned from smp_enter(). */
MUST_CHECK enum error launch_park(struct cpu *cpu, struct deadline deadline);
/* The same for one that never came, whose loss it may explain. An error means that it still may. */
MUST_CHECK enum error launch_cancel(struct cpu *cpu);

/* Rests for a while, unless the word has another value or until launch_wake(). */
void launch_idle(const atomic_uint *word, unsigned value);
MUST_CHECK enum error launch_wake(struct cpu *cpu);

void smp_enter(struct cpu *cpu);
bool smp_is_starting(const struct cpu *cpu);
/* False if the CPU has come after all. */
bool smp_fail_start(struct cpu *cpu, const char *why, int64_t code);
