/* Taking a granted function from firmware for one of Plumb's drivers, and giving it back. */
#pragma once

#include "drivers/device/efi_device.h"
#include "drivers/gate/grant.h"
#include "drivers/iommu/iommu.h"
#include "drivers/pci/driver.h"

#define DEVICE_MAX_MAPPINGS 8

struct device_claim {
    struct device device; /* first, so that its functions find the rest */
    const struct device_backend *backend;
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

/* The steps that depend on who else has the machine, in the order in which they come. */
struct device_backend {
    enum error (*take)(struct device_claim *claim);
    enum error (*route_dma)(struct device_claim *claim); /* sets device.dma */
    enum error (*allow_dma)(struct device_claim *claim);
    enum error (*give_back)(struct device_claim *claim);
    const char *why_no_iommu; /* NULL if Plumb may drive the IOMMUs */
};

/*
 * Takes the granted function. Call it on the boot CPU, inside Plumb's world, and never in a dry
 * run. Whatever it returns, the claim must go to device_give_back(). Failures are logged.
 * ERR_UNSUPPORTED if firmware left on an IOMMU that Plumb cannot take over.
 */
MUST_CHECK enum error device_take(struct device_claim *claim, const struct device_backend *backend,
                                  const struct platform *platform,
                                  const struct device_grant *grant);

/* Says why Plumb cannot translate the device's DMA; empty if it can. The grant may be NULL. */
struct message device_why_no_iommu(const struct device_backend *backend,
                                   const struct platform *platform,
                                   const struct device_grant *grant);

/* Turns bus mastering off. It takes no lock, so it works whatever state a test has left. */
MUST_CHECK enum error device_stop_dma(struct device_claim *claim);

MUST_CHECK enum error device_give_back(struct device_claim *claim);

/* Where that part of a BAR is. ERR_RANGE unless all of it is in a memory BAR. */
MUST_CHECK enum error device_locate(const struct device *device, unsigned bar, uint64_t offset,
                                    uint64_t bytes, struct phys_range *range);
