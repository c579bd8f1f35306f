/* Plumb's own NIC drivers, for when firmware's are gone. Each drives one device at a time. */
#pragma once

#include "drivers/nic/nic.h"
#include "drivers/pci/driver.h"

/* The NIC driver for the function, or NULL if Plumb has none. */
const struct pci_driver *native_driver_for(const struct pci_function *function);

/* The drivers' open_nic() functions. */
MUST_CHECK enum error e1000e_open(struct device *device, struct nic **nic);
MUST_CHECK enum error virtio_net_open(struct device *device, struct nic **nic);

/* What the drivers have in common. */
struct native_nic {
    struct nic nic; /* first, so that its callbacks can cast to the driver's state */
    struct device *device;
    struct dma_buffer descriptors;
    enum error (*reset)(void); /* once this returns OK, the device does no DMA */
};

/*
 * Resets the device, gets memory for the rings and descriptors, allows DMA and calls `start`.
 * If any of that fails it is undone.
 */
MUST_CHECK enum error native_start(struct native_nic *native, uint64_t descriptor_bytes,
                                   enum error (*start)(void));

/* Waits until those bits of a register of 1 or 4 bytes have that value. It logs a failure. */
MUST_CHECK enum error native_await(const struct native_nic *native, vaddr_t address, unsigned bytes,
                                   uint32_t mask, uint32_t value, const char *step);

/* Logs that the device has left the bus, and gives ERR_DEVICE. */
enum error native_gone(const struct native_nic *native);
