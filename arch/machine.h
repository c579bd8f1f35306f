/* What firmware's tables say about CPUs and interrupt controllers, as plain data. */
#pragma once

#include "arch/lib/base.h"

/* MPIDR_EL1's Aff3, Aff2, Aff1 and Aff0. */
#define MPIDR_AFFINITY (BITS(39, 32) | BITS(23, 0))

enum psci_conduit {
    PSCI_ABSENT,
    PSCI_SMC,
    PSCI_HVC,
};

#define MACHINE_NO_UID UINT64_MAX

struct machine_cpu {
    uint64_t id;             /* APIC ID, or the four affinity fields of MPIDR in place */
    paddr_t release_address; /* of its spin table, or 0 */
    paddr_t redistributor;   /* its own GICv3 redistributor, or 0 if it lies in a region */
    uint64_t uid; /* from a GICC record, by which other ACPI tables name it; or MACHINE_NO_UID */
};

#define GIC_FRAME_BYTES (64 * KIB) /* a redistributor has two, or four in a GICv4 */

struct machine_gic {
    unsigned version; /* 0 without a GIC */
    paddr_t distributor;
    paddr_t cpu_interface; /* GICv2 only */
    struct phys_range *redistributor_regions;
    size_t redistributor_region_count;
    uint32_t redistributor_stride_bytes; /* 0 unless there are gaps between them */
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
    uint16_t acpi_timer_port; /* of the power management timer, or 0 */
};
