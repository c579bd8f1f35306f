/* The IOMMUs and the devices behind each, from DMAR, IORT, IVRS or a device tree. */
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

/* In rising precedence, where several scopes match a device. */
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

/* A set of requesters, with either their route to memory or a reserved region that they need. */
struct dma_scope {
    enum dma_scope_kind kind;
    uint16_t segment;
    uint32_t first, last, mask;
    uint32_t first_stream;
    uint8_t bus, path_length, path[DMA_MAX_PATH]; /* device << 3 | function, from that bus down */

    size_t iommu;         /* an index, or DMA_NO_IOMMU */
    bool coherent;        /* the devices see the caches */
    uint8_t address_bits; /* the root complex's address width, or 0 if not stated */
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
