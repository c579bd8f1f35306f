/* A host bridge with ECAM, whose bridges route by the numbers and windows that they hold. */
#pragma once

#include "drivers/platform/platform.h"

#define MODEL_ECAM 0x4000000000
#define MODEL_LOW_BUS 0x40000000 /* its two apertures: 1 GiB, and 1 TiB that is prefetchable */
#define MODEL_LOW_CPU 0x600000000
#define MODEL_HIGH_BUS 0x10000000000
#define MODEL_HIGH_CPU 0x30000000000

#define MODEL_WIDE 0x4
#define MODEL_PREFETCHABLE 0x8

struct model_function {
    struct model_function *parent;
    uint8_t root_bus, device, number;
    bool ignores_device_number;
    uint32_t config[64], writable[64];
    uint64_t bar_bytes[PCI_BAR_COUNT];
    unsigned writes;
};

extern struct bus_model {
    struct platform platform;
    struct model_function functions[64];
    size_t count;
    unsigned writes;
    bool was_read[256]; /* each bus, through ECAM */
} bus_model;

/* For cmocka. The host has segment 1, so the PC's ports play no part unless a case changes that. */
int bus_model_reset(void **state);
int bus_model_free(void **state);

/* Each is as reset leaves it. A NULL parent means the root bus. */
struct model_function *model_add(struct model_function *parent, uint8_t device);
struct model_function *model_add_bridge(struct model_function *parent, uint8_t device);
void model_add_bar(struct model_function *function, unsigned index, uint32_t flags, uint64_t bytes,
                   uint64_t address);

/* The function whose BAR answers at that CPU address, or NULL. Two are a failure. */
const struct model_function *model_decode(uint64_t address, unsigned *bar);
