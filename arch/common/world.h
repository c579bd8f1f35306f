/* Inside arch/: each architecture's steps for entering and leaving Plumb's world. */
#pragma once

#include "arch/cpu.h"

/* The page tables of Plumb's world. While `format` is NULL, it runs on firmware's. */
struct world_tables {
    const struct paging_format *format;
    paddr_t root;
};

const struct world_tables *world_current_tables(void);

/* Saves firmware's state, masks its interrupts and loads Plumb's vectors; and the reverse. */
void world_enter(struct cpu *cpu);
void world_leave(struct cpu *cpu);

/* Both run with interrupts masked, on Plumb's stack, which both sets of tables map. */
void world_load_tables(struct cpu *cpu, const struct world_tables *tables);
void world_restore_tables(struct cpu *cpu);

/* Turns on what needs Plumb's tables, such as PAN and machine errors; and turns it off again. */
void world_open(struct cpu *cpu);
void world_close(struct cpu *cpu);

/* Calls the function on the stack that ends at `top`, or on this one for 0. Backtraces end here. */
void call_on_stack(cpu_function *function, void *argument, uintptr_t top, uintptr_t *old_sp);
