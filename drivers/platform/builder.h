/* How the ACPI and device-tree parsers add to a snapshot. Each list has a stated limit. */
#pragma once

#include "drivers/platform/platform.h"

/* MPIDR_EL1's Aff3, Aff2, Aff1 and Aff0. */
#define MPIDR_AFFINITY (BITS(39, 32) | BITS(23, 0))

/* One bus takes this much of an ECAM window: PCI Express Base Specification 5.0, 7.2.2. */
#define ECAM_BYTES_PER_BUS MIB

/*
 * Grows an array if it is full. Its capacity is its count, rounded up to a power of two. Gives NULL
 * on failure, as realloc() does.
 */
void *with_room_for_one_more(void *items, size_t count, size_t item_bytes);

enum error platform_add_cpu(struct platform *platform, struct machine_cpu cpu);
enum error platform_add_place(struct cpu_places *places, struct cpu_place place);

/* Keeps the first CPU with each ID, and their order. */
enum error platform_drop_duplicate_cpus(struct platform *platform);

/* These ignore, with a note, a range that no hardware could have. */
enum error platform_add_ecam(struct platform *platform, struct ecam_window window);
enum error platform_add_redistributors(struct platform *platform, struct phys_range region);

/* Ignores one that is empty or wraps around. */
enum error platform_add_aperture(struct platform *platform, struct pci_aperture aperture);

enum error platform_add_no_map(struct platform *platform, struct phys_range range);

/* Gives the index of the unit at that address, which may be known already. */
enum error platform_add_iommu(struct platform *platform, struct iommu_spec unit, size_t *index);
enum error platform_add_dma_scope(struct platform *platform, struct dma_scope scope);

/* Takes an IOMMU parser's result. Bad input only marks the map as incomplete, with a note. */
enum error platform_end_dma_map(struct platform *platform, enum error error);

/* Takes the UART as the console unless it is a placeholder or cannot be accessed as described. */
void platform_offer_console(struct platform *platform, struct uart_spec uart);
