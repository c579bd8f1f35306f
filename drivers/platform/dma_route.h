/* Looks up a requester in the DMA map of a snapshot. */
#pragma once

#include "drivers/platform/platform.h"

/* One requester's way to memory. */
struct dma_route {
    uint16_t segment, requester;
    const struct iommu_spec *iommu; /* or NULL */
    uint32_t stream;                /* the ID that the IOMMU sees */
    bool coherent;
    unsigned address_bits;
    struct dma_inbound inbound;
};

static inline uint16_t dma_requester(struct pci_address address)
{
    return (uint16_t)(address.bus << 8 | address.device << 3 | address.function);
}

struct dma_route dma_route_find(const struct platform *platform, uint16_t segment,
                                uint16_t requester);
bool dma_scope_has(const struct platform *platform, const struct dma_scope *scope,
                   const struct dma_route *route);

/* Turns a physical address into the bus's, with no IOMMU. False if the route misses those bytes. */
bool dma_route_translate(const struct dma_route *route, uint64_t bytes, uint64_t *address);

/* The requester at the end of a scope's path. False if a bridge on the way is not there. */
bool dma_scope_follow(const struct platform *platform, const struct dma_scope *scope,
                      uint16_t *requester);

/* NULL if firmware did not list one. */
const struct pci_function *dma_function(const struct platform *platform, uint16_t segment,
                                        uint16_t requester);
