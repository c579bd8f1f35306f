/* What firmware says lies between each device and memory, from DMAR, IORT, IVRS or a device tree.
 */
#pragma once

#include "drivers/pci/pci.h"

#define DMA_MAX_PATH 8
#define DMA_NO_IOMMU SIZE_MAX

enum iommu_kind {
    IOMMU_VTD,
    IOMMU_SMMU_V3,
    IOMMU_SMMU_V2, /* and version 1 */
    IOMMU_AMD,
};

#define SMMU_PAGE_BYTES (64 * KIB)

struct iommu_spec {
    enum iommu_kind kind;
    struct phys_range registers; /* no bytes if they cannot be used */
    bool coherent;               /* an SMMU's own accesses see the caches */
};

/* From the weakest claim to the strongest. */
enum dma_scope_kind {
    DMA_SCOPE_STREAMS, /* first to last are the IOMMU's own IDs, of devices of any kind */
    DMA_SCOPE_SEGMENT, /* whatever no other scope has */
    DMA_SCOPE_IDS,     /* requester IDs that, after the mask, lie from first to last */
    DMA_SCOPE_BRIDGE,  /* the bridge at the path's end, and all below it */
    DMA_SCOPE_DEVICE,  /* the function at the path's end */
};

/* The RAM that a root complex passes requests on to, and where the bus has it. */
struct dma_inbound {
    struct phys_range ram; /* no bytes if not stated: bus addresses are then physical ones */
    uint64_t bus;
};

/* Some requesters, and either their way to memory or a region that they must go on reaching. */
struct dma_scope {
    enum dma_scope_kind kind;
    uint16_t segment;
    uint32_t first, last, mask;
    uint32_t first_stream;
    uint8_t bus, path_length, path[DMA_MAX_PATH]; /* device << 3 | function, from that bus down */

    size_t iommu;         /* an index, or DMA_NO_IOMMU */
    bool coherent;        /* the devices see the caches */
    uint8_t address_bits; /* that the root complex carries, or 0 if not stated */
    struct dma_inbound inbound;
    struct phys_range reserved;
};

struct dma_map {
    struct iommu_spec *iommus;
    size_t iommu_count;
    struct dma_scope *scopes;
    size_t scope_count;
    bool incomplete; /* the description is malformed, so a device or region may be missing */
};

/* One requester's way to memory. */
struct dma_route {
    uint16_t segment, requester;
    const struct iommu_spec *iommu; /* or NULL */
    uint32_t stream;                /* the ID that the IOMMU sees */
    bool coherent;
    unsigned address_bits;
    struct dma_inbound inbound;
};

struct platform;

const char *iommu_kind_name(enum iommu_kind kind);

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
