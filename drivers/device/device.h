/* Taking a granted function from firmware for one of Plumb's drivers, and giving it back. */
#pragma once

#include "drivers/device/efi_device.h"
#include "drivers/gate/grant.h"
#include "drivers/iommu/iommu.h"
#include "drivers/pci/driver.h"

#define DEVICE_MAX_MAPPINGS 8

struct device_claim {
    struct device device; /* first, so that its functions find the rest */
    const struct platform *platform;
    struct efi_device firmware;
    struct dma_domain direct;
    struct iommu_domain iommu;
    bool had_memory; /* decoding was on before */
    bool held;       /* no driver of firmware's is using it */
    struct {
        vaddr_t start;
        struct phys_range pages; /* no bytes if the slot is free */
        enum page_type type;
    } mappings[DEVICE_MAX_MAPPINGS];
};

/*
 * For the boot CPU, inside Plumb's world; and not for a dry run. Whatever this returns, the claim
 * must go to device_give_back(). Failures are logged. ERR_UNSUPPORTED if firmware left on an
 * IOMMU that Plumb cannot take over.
 */
MUST_CHECK enum error device_take(struct device_claim *claim, const struct platform *platform,
                                  const struct device_grant *grant);

/* All that is known to keep its DMA from an IOMMU of Plumb's, or nothing. The grant may be NULL. */
struct message device_iommu_obstacles(const struct platform *platform,
                                      const struct device_grant *grant);

/* Stops its DMA, and no more. It takes no lock, so it works whatever state a test has left. */
MUST_CHECK enum error device_fence_off(struct device_claim *claim);

MUST_CHECK enum error device_give_back(struct device_claim *claim);

/* Where that part of a BAR is. ERR_RANGE unless all of it is in a memory BAR. */
MUST_CHECK enum error device_locate(const struct device *device, unsigned bar, uint64_t offset,
                                    uint64_t bytes, struct phys_range *range);
