/* A PCI function as the snapshot records it. */
#pragma once

#include "arch/base.h"
#include "arch/error.h"

#define PCI_BAR_COUNT 6
#define PCI_CONFIG_BYTES 4096

struct pci_address {
    uint16_t segment;
    uint8_t bus;
    uint8_t device;
    uint8_t function;
};

enum pci_bar_kind {
    PCI_BAR_NONE, /* absent, or the upper half of a 64-bit BAR */
    PCI_BAR_IO,
    PCI_BAR_MEM32,
    PCI_BAR_MEM64,
};

struct pci_bar {
    enum pci_bar_kind kind;
    bool prefetchable;
    uint64_t bus_address; /* what the register holds */
    /* Where the CPU reaches it, from firmware. No bytes if firmware assigned nothing. */
    struct phys_range cpu;
};

struct pci_function {
    struct pci_address address;
    uint16_t vendor_id;
    uint16_t device_id;
    uint32_t class_code; /* base class, subclass and interface */
    uint8_t header_type; /* without the multi-function bit */
    struct pci_bar bars[PCI_BAR_COUNT];

    /* A copy of configuration space, from malloc: 64, 256 or 4096 bytes. */
    uint8_t *config;
    size_t config_bytes;

    bool holds_boot_volume; /* the image was loaded through this function */
    void *firmware_handle;  /* for the drivers that wrap firmware's PCI protocol */
};
