/* The x86-64 side of arch/cpu.h. */
#pragma once

#include <stdatomic.h>

#include "arch/inline/offsets.h"
#include "arch/lib/base.h"

#define CPU_NAME "x86_64"
#define CPU_HAS_PORTS true
#define CPU_TIMER_IS_URGENT false
#define CPU_ALL_RAM_IS_SAFE true
#define CPU_DMA_IS_COHERENT true
#define CPU_GRANULE_BYTES (4 * KIB)
#define CPU_CODE_ADDRESS_MASK UINT64_MAX

/* clang-format off */
#define TLB_GROUPS(X)                           \
    X(invlpg, "invlpg")                         \
    X(cr3, "cr3")                               \
    X(pge, "pge")                               \
    X(invpcid_address, "invpcid-address")       \
    X(invpcid_single, "invpcid-single")         \
    X(invpcid_all, "invpcid-all")               \
    X(invpcid_non_global, "invpcid-non-global") \
    X(invlpgb, "invlpgb")
/* clang-format on */

/* After the task's, in the order of the TSS's interrupt stack table. */
#define X86_TRAP_STACK 1
#define X86_NMI_STACK 2
#define X86_ABORT_STACK 3 /* double faults and machine checks */
#define CPU_STACK_COUNT 4
#define CPU_STACK_BYTES                        \
    {                                          \
        64 * KIB, 48 * KIB, 24 * KIB, 24 * KIB \
    }

#define X86_GDT_ENTRIES 64
#define X86_RFLAGS_IF BIT(9)

struct x86_table_register {
    uint16_t limit;
    uint64_t base;
} __attribute__((packed));

struct x86_tss {
    uint32_t reserved0;
    uint64_t rsp[3];
    uint64_t ist[8]; /* the first is reserved, so that IST n is at index n */
    uint16_t reserved1[5];
    uint16_t io_map;
} __attribute__((packed));

struct x86_firmware_state {
    uint64_t irq_state;
    struct x86_table_register gdtr, idtr;
    uint16_t cs, ss, ds, es, fs, gs, tr;
    uint64_t fs_base, gs_base;
    uint64_t cr0, cr3, cr4, efer, pat, xcr0;
    uint32_t task_priority, spurious, lint0;
    uint32_t timer_lvt, timer_divide, timer_initial;
    uint64_t timer_deadline;
    uint32_t pmu_lvt;
    uint64_t pmu_select, pmu_global;
};

struct cpu_private {
    uint64_t gdt[X86_GDT_ENTRIES];
    struct x86_tss tss;
    struct x86_firmware_state firmware;
    unsigned store_features;
    bool x2apic;
    bool timer_borrowed;
    _Atomic bool is_parking;
    uint64_t borrowed_at_ticks;
    uint64_t withheld_ticks; /* how long firmware's timer has stood still since its last tick */
    unsigned late_nmis;      /* signals that were served before their own NMI came */
    uint64_t late_nmi_ticks; /* when to stop expecting those NMIs */
    bool nmi_pin_reported;   /* a pending VECTOR_NMI_PIN has been reported already */
    _Atomic uint64_t tlb_serial;
};

static inline struct cpu *cpu_self(void)
{
    struct cpu *cpu;

    __asm__ volatile("mov %%gs:%c1, %0" : "=r"(cpu) : "i"(CPU_OFFSET_SELF));
    return cpu;
}

static inline void cpu_relax(void)
{
    __asm__ volatile("pause" : : : "memory");
}

static inline uint64_t cpu_irq_state(void)
{
    uint64_t flags;

    __asm__ volatile("pushfq; pop %0" : "=r"(flags) : : "memory");
    return flags & X86_RFLAGS_IF;
}

static inline uint64_t cpu_irq_mask(void)
{
    uint64_t state = cpu_irq_state();

    __asm__ volatile("cli" : : : "memory");
    return state;
}

static inline void cpu_irq_restore(uint64_t state)
{
    if (state)
        __asm__ volatile("sti" : : : "memory");
    else
        __asm__ volatile("cli" : : : "memory");
}

static inline uint64_t cpu_load_entry(const uint64_t *entry)
{
    return __atomic_load_n(entry, __ATOMIC_ACQUIRE);
}

static inline void cpu_store_then_load(_Atomic uint64_t *place, uint64_t value)
{
    /* A locked exchange is a full barrier. */
    atomic_exchange(place, value);
}
