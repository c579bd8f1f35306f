/* The two sources of a device and of its DMA. The mode chooses one. */
#pragma once

#include "drivers/device/device.h"

/* Borrows the function from firmware's driver, and gets DMA memory through firmware. */
extern const struct device_backend device_backend_firmware;

/* Without firmware: DMA goes through the device's IOMMU if Plumb can drive it, else directly. */
extern const struct device_backend device_backend_native;
