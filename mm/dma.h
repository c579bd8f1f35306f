/* Memory for DMA, with or without an IOMMU. Any CPU may sync; only the boot CPU may allocate. */
#pragma once

#include "arch/lib/base.h"
#include "arch/lib/error.h"

#define DMA_PAGE_BYTES (4 * KIB)

/* Contiguous for the CPU and for the device. All zeros is no buffer. */
struct dma_buffer {
    void *cpu;
    uint64_t bus;
    uint64_t bytes;
    void *record; /* the domain's own */
};

/* One device's view of memory. */
struct dma_domain {
    /* Sizes and alignments are whole pages. They may be slow: allocate few and large. */
    enum error (*alloc)(struct dma_domain *domain, uint64_t bytes, uint64_t alignment,
                        struct dma_buffer *buffer);
    enum error (*free)(struct dma_domain *domain, const struct dma_buffer *buffer);
    /* NULL if the device is known to see the CPU's caches. */
    void (*sync)(struct dma_domain *domain, const volatile void *start, size_t bytes,
                 bool to_device);
    unsigned address_bits; /* a driver lowers it from 64 before it allocates */
};

/* Zeroed, for the device too. ERR_RANGE if the memory lies beyond the device's reach. */
MUST_CHECK enum error dma_alloc(struct dma_domain *domain, uint64_t bytes, uint64_t alignment,
                                struct dma_buffer *buffer);

/* Free a buffer only once the device is known to have stopped using it. Otherwise, leak it. */
MUST_CHECK enum error dma_free(struct dma_domain *domain, struct dma_buffer *buffer);

/* Makes the CPU's writes to the range visible to the device, before any later store. */
void dma_to_device(struct dma_domain *domain, const volatile void *start, size_t bytes);

/* Makes the device's writes to the range visible to later reads, and orders earlier reads first. */
void dma_from_device(struct dma_domain *domain, const volatile void *start, size_t bytes);
