/*
 * What a driver sees of a device, for a model to stand behind. DMA is not coherent: the device has
 * its own copy of each buffer, at another address, and only a sync carries bytes across.
 */
#pragma once

#include "drivers/pci/driver.h"

#define RIG_MAX_BUFFERS 80
#define RIG_MAX_MAPPINGS 4
#define RIG_BAR_BUS(bar) (UINT64_C(0x70000000) + (bar)*64 * MIB)

struct rig_buffer {
    struct dma_buffer dma; /* all zeros if the slot is free */
    uint8_t *device_copy;
};

struct rig_mapping {
    unsigned bar;
    uint64_t offset, bytes; /* no bytes if the slot is free */
    enum page_type type;
};

struct driver_rig {
    struct device device;
    struct pci_function function;
    struct dma_domain dma;
    bool mastering;
    uint64_t memory_bytes;       /* that allocations may still take */
    uint64_t largest_bytes;      /* that one may take */
    unsigned failing_allocation; /* counts down; the one that brings it to 0 fails */
    void (*on_free)(const struct dma_buffer *buffer);
    struct rig_buffer buffers[RIG_MAX_BUFFERS];
    struct rig_mapping mappings[RIG_MAX_MAPPINGS];
    uint64_t next_bus;
};

extern struct driver_rig driver_rig;

/* Frees what an earlier case left, and starts a fresh log. Each poll then takes 10 ms. */
void rig_start(const char *name);
void rig_end(void);

size_t rig_buffer_count(void);
size_t rig_mapping_count(void);

/* The device's side. NULL if mastering is off or no buffer holds all of the range. */
uint8_t *rig_memory(uint64_t bus, uint64_t bytes);

/* Turns the address of an access into an offset in its BAR. It must be in a mapping. */
const struct rig_mapping *rig_decode(uint64_t address, uint64_t *offset);
