/* The arm64 side of arch/cpu.h. */
#pragma once

#include <stdatomic.h>

#include "arch/lib/base.h"

#define CPU_NAME "aarch64"
#define CPU_HAS_PORTS false
#define CPU_TIMER_IS_URGENT true
#define CPU_ALL_RAM_IS_SAFE false /* see memory_stay_low() */
#define CPU_DMA_IS_COHERENT false /* not on every machine */
#define CPU_GRANULE_BYTES (64 * KIB)
#define CPU_CODE_ADDRESS_MASK BITS(47, 0) /* the rest may hold a pointer signature */

/* clang-format off */
#define TLB_GROUPS(X)                         \
    X(address, "address")                     \
    X(any_asid, "any-asid")                   \
    X(last_level, "last-level")               \
    X(hint, "hint")                           \
    X(range, "range")                         \
    X(asid, "asid")                           \
    X(all, "all")                             \
    X(broadcast_address, "broadcast-address") \
    X(broadcast_range, "broadcast-range")     \
    X(broadcast_asid, "broadcast-asid")       \
    X(broadcast_all, "broadcast-all")
/* clang-format on */

/* The task runs on SP_EL0, which leaves SP_ELx, and so a good stack, to every exception. */
#define ARM_TRAP_STACK 1
#define CPU_STACK_COUNT 2
#define CPU_STACK_BYTES    \
    {                      \
        64 * KIB, 64 * KIB \
    }

/* The registers that change only with the MMU off. switch.S depends on their order. */
struct arm_regime {
    uint64_t sctlr;
    uint64_t tcr;
    uint64_t ttbr0;
    uint64_t mair;
    uint64_t fp_control; /* CPACR_EL1 or CPTR_EL2, whose layout follows E2H */
    uint64_t hcr;        /* at EL2 only */
};

/* switch.S depends on this order too. */
struct arm_stack_pointers {
    uint64_t sp_el0;
    uint64_t sp_elx;
    uint64_t spsel;
};

struct arm_gic_state {
    uint32_t distributor;
    uint32_t group;
    uint32_t enabled;
    uint8_t priorities[32];
    uint64_t control;
    uint64_t group_enabled;
    uint64_t priority_mask;
};

struct arm_pmu_state {
    uint64_t control;
    uint64_t counting;
    uint64_t interrupting;
    uint64_t filter;
    uint64_t el2_control;
};

struct arm_firmware_state {
    uint64_t daif;
    uint64_t vbar;
    uint64_t tpidr;
    struct arm_stack_pointers stacks;
    struct arm_regime regime;
    struct arm_gic_state gic;
    struct arm_pmu_state pmu;
    uint64_t pan;
    uint64_t timer_control;
    uint64_t timer_compare;
};

struct cpu_private {
    struct arm_firmware_state firmware;
    vaddr_t gic_private; /* the registers of this CPU's own interrupts */
    uint32_t gic_target; /* its bit in a GICv2's target lists */
    bool gic_open;
    bool has_pan;
    volatile bool masked;
    /* See launch.h. It is written with the caches off, so it needs a cache line to itself. */
    _Alignas(128) volatile uint64_t start_status[16];
};

/* TPIDR_EL1 serves at EL2 as well, where nothing else uses it. */
static inline struct cpu *cpu_self(void)
{
    struct cpu *cpu;

    __asm__ volatile("mrs %0, tpidr_el1" : "=r"(cpu));
    return cpu;
}

static inline void cpu_relax(void)
{
    __asm__ volatile("yield" : : : "memory");
}

uint64_t cpu_irq_state(void);
uint64_t cpu_irq_mask(void);
void cpu_irq_restore(uint64_t state);

/* The architecture orders a load before those whose address depends on it. */
static inline uint64_t cpu_load_entry(const uint64_t *entry)
{
    return *(const volatile uint64_t *)entry;
}

static inline void cpu_store_then_load(_Atomic uint64_t *place, uint64_t value)
{
    atomic_store_explicit(place, value, memory_order_relaxed);
    /* Orders that store before every later load. */
    __asm__ volatile("dmb ish" : : : "memory");
}
