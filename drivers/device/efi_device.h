/*
 * Firmware's part in lending a function to Plumb: its driver, and DMA through whatever IOMMU it
 * has set up. All of these step out of Plumb's world, and need boot services.
 */
#pragma once

#include "drivers/pci/pci.h"
#include "mm/dma.h"

struct efi_device {
    struct dma_domain dma; /* first, so that its functions find the rest */
    const struct pci_function *function;
    bool had_driver;
    uint64_t attributes;
};

/* Has firmware's driver, if there is one, stop and let go. After an error, firmware keeps it. */
MUST_CHECK enum error efi_device_take(struct efi_device *device,
                                      const struct pci_function *function);
MUST_CHECK enum error efi_device_allow_dma(struct efi_device *device);

/* Puts the attributes back, and starts the driver again if there was one. */
MUST_CHECK enum error efi_device_give_back(struct efi_device *device);
