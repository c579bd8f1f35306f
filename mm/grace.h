/*
 * Grace periods: how an updater learns that no lookup can still be reading a table.
 *
 * A reader shows the current epoch in its CPU's slot while it reads. An updater unlinks a table
 * and ends the epoch; the table is free once no slot shows that epoch or an older one.
 */
#pragma once

#include "arch/cpu.h"

/* Starts at 1, as 0 in a slot means that the CPU is not reading. */
extern _Atomic uint64_t grace_epoch;

struct grace_reader {
    struct cpu *cpu;
    uint64_t outer_epoch;
};

/* Nests: a handler that interrupts a reader keeps that reader's older epoch. */
static ALWAYS_INLINE struct grace_reader grace_enter(void)
{
    struct cpu *cpu = cpu_self();
    uint64_t outer = atomic_load_explicit(&cpu->read_epoch, memory_order_relaxed);
    uint64_t epoch = outer;

    if (LIKELY(!outer))
        epoch = cpu_load_entry((const uint64_t *)&grace_epoch);
    /*
     * Orders the slot before the table reads; pairs with grace_end_epoch(). Either the updater
     * sees this reader, or this reader does not see the table.
     */
    cpu_store_then_load(&cpu->read_epoch, epoch);
    return (struct grace_reader){cpu, outer};
}

static ALWAYS_INLINE void grace_leave(struct grace_reader reader)
{
    /* Orders the table reads before the slot; pairs with the load in grace_oldest_epoch(). */
    atomic_store_explicit(&reader.cpu->read_epoch, reader.outer_epoch, memory_order_release);
}

/* Call after unlinking. Returns the last epoch whose readers may have seen what was unlinked. */
uint64_t grace_end_epoch(void);

/* The oldest epoch that has a reader, or UINT64_MAX. */
uint64_t grace_oldest_epoch(void);

/* Waits until the epoch and all before it have no reader. ERR_TIMEOUT if a CPU is stuck in one. */
MUST_CHECK enum error grace_wait(uint64_t epoch);
