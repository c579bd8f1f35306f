/* The device of a TEST_PER_DEVICE case. For the boot CPU. */
#pragma once

#include "drivers/device/device.h"

/*
 * Takes it from firmware until the test ends; defer the driver's own teardown after this. Skips
 * the test in a dry run, or if --device named no such thing as `kind`, say "NVMe controller".
 */
struct device *test_take_device(const char *kind);

/* Says why Plumb cannot translate that device's DMA; empty if it can. */
struct message test_why_no_iommu(void);

/* DMA memory that is freed after that teardown, unless the device is out of control by then. */
struct dma_buffer test_dma_alloc(struct device *device, uint64_t bytes);

/* The harness's own: stops the device's DMA when the test cannot be cleaned up after. */
void devices_stop_dma(void);
