/*
 * Models of the two NICs that Plumb drives, on a bus that does not see the CPU's caches: a device
 * has its own copy of DMA memory, and only syncs move whole cache lines between the two.
 */
#pragma once

#include "drivers/nic/native.h"

#define NIC_MODEL_MAC 0x0a, 0x1b, 0x2c, 0x3d, 0x4e, 0x5f

struct nic_model_kind {
    enum error (*open)(struct device *device, struct nic **nic);
    void (*describe)(struct pci_function *function);
    uint64_t (*read)(uint64_t offset, unsigned bytes);
    void (*write)(uint64_t offset, unsigned bytes, uint64_t value);
    /* Sends the next frame, and gives its length; 0 if it has not been told of one. */
    size_t (*transmit)(uint8_t *frame);
    /* False if it has no buffer. It reports `claimed_bytes`, or else the truth. */
    bool (*receive)(const uint8_t *frame, size_t bytes, size_t claimed_bytes);
};

extern const struct nic_model_kind virtio_model, e1000e_model;

extern struct nic_model {
    struct device device;
    struct pci_function function;
    uint8_t config[256];
    bool mastering;
    bool running; /* from the driver's start to a reset */
    int buffers;  /* allocated */

    /* Faults. */
    bool gone;
    bool stuck_in_reset;
    bool link_down;
    int allocations_left;
    uint64_t withheld_features; /* virtio */
    uint32_t slot_error;        /* virtio: added to the slots that it returns */
    uint8_t frame_errors;       /* e1000e */
    bool frame_goes_on;         /* e1000e: in the next buffer */
    bool firmware_keeps_phy;    /* e1000e */
    uint16_t phy_control;       /* e1000e */
} nic_model;

/* A fresh device and an empty log. */
void nic_model_plug(const struct nic_model_kind *kind);

/* The device's view. It fails the test if that is not allocated, or DMA is not allowed. */
void *nic_model_memory(uint64_t bus, size_t bytes);
