/* Inside arch/: the steps that each architecture gives the portable world switch and recovery. */
#pragma once

#include "arch/cpu.h"
#include "arch/trap.h"

/* The tables of Plumb's world. Until there is a format, it borrows firmware's. */
struct world_tables {
    const struct paging_format *format;
    paddr_t root;
};

/* Saves firmware's state, holds off its interrupts, and loads Plumb's vectors; and the reverse. */
void world_take_over(struct cpu *cpu);
void world_hand_back(struct cpu *cpu);

/* These run on Plumb's stack, which both sets of tables map, with interrupts masked. */
void world_load_tables(struct cpu *cpu, const struct world_tables *tables);
void world_restore_tables(struct cpu *cpu);

/* Lets Plumb's own interrupts and machine errors in, and shuts them out again. */
void world_open(struct cpu *cpu);
void world_close(struct cpu *cpu);

/* Calls the function below `top`, over a record that ends the chain of frames. */
void call_on_stack(cpu_function *function, void *argument, uintptr_t top, uintptr_t *old_sp);

/* Saves the preserved registers, stores the stack pointer in *sp, calls, and returns OK. */
enum error recovery_call(cpu_function *function, void *argument, uintptr_t *sp);

/* Makes the recovery_call() that stored this stack pointer return the error. */
_Noreturn void recovery_resume(uintptr_t sp, enum error error);

/* Makes the return from this exception land, privileged, in recovery_resume(). */
void trap_redirect(struct trap_frame *frame, uintptr_t sp, enum error error);

/* The portable half of every exception. */
void trap_dispatch(const struct trap *trap);
