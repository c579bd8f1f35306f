/* What firmware's tables say about CPUs and interrupt controllers, as plain data. */
#pragma once

#include "arch/base.h"

enum psci_conduit {
    PSCI_ABSENT,
    PSCI_SMC,
    PSCI_HVC,
};

struct machine_cpu {
    uint64_t id;             /* APIC ID, or the four affinity fields of MPIDR in place */
    paddr_t release_address; /* of its spin table, or 0 */
    paddr_t redistributor;   /* its own GICv3 redistributor, or 0 if it lies in a region */
};

struct machine_gic {
    unsigned version; /* 0 when not stated: the distributor then tells */
    paddr_t distributor;
    paddr_t cpu_interface; /* GICv2 only */
    struct phys_range *redistributor_regions;
    size_t redistributor_region_count;
    /* Interrupt IDs, or 0 when not stated. */
    unsigned el1_timer_irq; /* the non-secure physical timer */
    unsigned el2_timer_irq;
    unsigned virtual_timer_irq;
    unsigned pmu_irq;
};

/* Where the 8254 timer's interrupt (ISA IRQ 0) arrives. */
struct machine_pit_route {
    paddr_t ioapic; /* 0 when no I/O APIC serves it */
    unsigned pin;
    bool active_low;
};

struct machine {
    struct machine_cpu *cpus; /* enabled ones, each once, in firmware's order */
    size_t cpu_count;
    enum psci_conduit psci;
    struct machine_gic gic;
    struct machine_pit_route pit;
};
