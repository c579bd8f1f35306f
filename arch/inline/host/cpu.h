/* The host's side of arch/cpu.h, for tests and plumb-inspect. A thread stands for a CPU. */
#pragma once

#include <sched.h>
#include <stdatomic.h>

#include "arch/lib/base.h"

#define CPU_NAME "host"
#define CPU_HAS_PORTS true
#define CPU_STACK_COUNT 2
#define CPU_ALL_RAM_IS_SAFE true
#define CPU_DMA_IS_COHERENT true
#define CPU_GRANULE_BYTES (64 * KIB)
#define CPU_CODE_ADDRESS_MASK BITS(47, 0)

#define HOST_CPU_COUNT 8

struct cpu_private {
    bool x2apic;
    struct {
        uint32_t lint0;
    } firmware;
};

/* Every thread starts as cpus[0]. One that runs beside another must point this at its own. */
extern _Thread_local struct cpu *host_cpu;

/* If set, called after each load of a page-table entry, so that a test can interfere there. */
extern _Thread_local void (*host_entry_loaded)(const uint64_t *entry);

/* If set, called in each round of a wait, so that a test can make time pass there. */
extern _Thread_local void (*host_paused)(void);

/* Added to the clock, so that a test can make a deadline pass without waiting for it. */
extern _Atomic uint64_t host_clock_skew_ns;

static inline struct cpu *cpu_self(void)
{
    return host_cpu;
}

static inline void cpu_relax(void)
{
    sched_yield();
}

static inline uint64_t cpu_irq_state(void)
{
    return 0;
}

static inline uint64_t cpu_irq_mask(void)
{
    return 0;
}

static inline void cpu_irq_restore(uint64_t state)
{
    (void)state;
}

/* Sequentially consistent accesses stand in for fences, which ThreadSanitizer cannot follow. */
static inline uint64_t cpu_load_entry(const uint64_t *entry)
{
    uint64_t value = __atomic_load_n(entry, __ATOMIC_SEQ_CST);

    if (host_entry_loaded)
        host_entry_loaded(entry);
    return value;
}

static inline void cpu_store_then_load(_Atomic uint64_t *place, uint64_t value)
{
    atomic_exchange(place, value);
}
