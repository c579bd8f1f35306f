/* The platform snapshot: plain data, taken once from firmware, before any test runs. */
#pragma once

#include "arch/machine.h"
#include "drivers/console/uart.h"
#include "drivers/pci/pci.h"
#include "drivers/platform/dma_map.h"
#include "drivers/platform/identity.h"
#include "drivers/platform/memmap.h"
#include "drivers/platform/sbsa_watchdog.h"
#include "drivers/platform/topology.h"

#define PLATFORM_MAX_CPUS 65536
#define PLATFORM_MAX_RANGES                                              \
    4096 /* of each: ECAM, aperture, redistributor, no-map, IOMMU, scope \
          */
#define PLATFORM_MAX_SCREENS 16
#define PLATFORM_MAX_TABLES 128
#define PLATFORM_DEVICE_TREE "DTB"

struct ecam_window {
    uint16_t segment;
    uint8_t first_bus;
    uint8_t last_bus;
    paddr_t base; /* the address that bus 0 would have, even if first_bus is higher */
};

/* Memory addresses that a host bridge forwards to its buses. */
struct pci_aperture {
    uint16_t segment;
    uint8_t first_bus;
    uint8_t last_bus;
    bool prefetchable;
    uint64_t bus_address;
    struct phys_range cpu;
};

/* Where firmware keeps an ACPI table or the device tree. */
struct table_place {
    char name[5];
    paddr_t address;
};

struct platform {
    const char *described_by; /* "ACPI", "device tree", or NULL */
    struct message name;      /* the maker and the product; may be empty */
    struct message firmware;
    struct identity identity;
    struct machine machine;
    struct topology topology;
    struct uart_spec console; /* of kind UART_NONE if firmware names no usable one */
    struct ecam_window *ecam;
    size_t ecam_count;
    char mcfg_oem[14]; /* the MCFG's OEM ID and OEM table ID, with no NUL */
    bool ecam_quirk;   /* that chip's windows are not standard ECAM, and must not be used */
    struct message other_pci_hosts; /* names those that are not ECAM; may be empty */
    struct pci_aperture *apertures;
    size_t aperture_count;
    /* RAM that the device tree marks no-map. */
    struct phys_range *no_map;
    size_t no_map_count;
    struct dma_map dma;
    struct sbsa_watchdog sbsa_watchdog;
    const char *other_watchdog; /* the table of one that Plumb does not drive, or NULL */

    struct memmap memory;
    struct pci_function *functions; /* sorted by address */
    size_t function_count;
    size_t unreadable_function_count; /* they are there, but not in `functions` */
    /* What firmware's console draws on, while firmware lasts. */
    struct phys_range screens[PLATFORM_MAX_SCREENS];
    size_t screen_count;

    /* For the audit of firmware. The handover is taken later, and only if a test may need it. */
    struct table_place tables[PLATFORM_MAX_TABLES];
    size_t table_count;
    const struct handover *handover;
};

const char *iommu_kind_name(enum iommu_kind kind);

/* Records a table's place by its 4-byte name, unless the address is 0 or the list is full. */
void platform_add_table(struct platform *platform, const void *name, uint64_t address);

/* Notes the identity, CPUs, RAM, PCI functions and windows, IOMMUs, console and watchdogs. */
void platform_describe(const struct platform *platform);

/* Frees every array, the functions' configuration copies too, and leaves an empty snapshot. */
void platform_free(struct platform *platform);
