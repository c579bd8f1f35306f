#include "mm/dma.h"

#include <string.h>

#include "arch/io.h"

enum error dma_alloc(struct dma_domain *domain, uint64_t bytes, uint64_t alignment,
                     struct dma_buffer *buffer)
{
    struct dma_buffer made = {0};

    *buffer = made;
    if (bytes == 0 || bytes > TIB)
        return ERR_INVALID;
    TRY(domain->alloc(domain, align_up(bytes, DMA_PAGE_BYTES), max_u64(alignment, DMA_PAGE_BYTES),
                      &made));
    if (domain->address_bits < 64 && made.bus + made.bytes > BIT(domain->address_bits)) {
        TRY(domain->free(domain, &made));
        return ERR_RANGE;
    }
    memset(made.cpu, 0, made.bytes);
    /* memset() may use non-temporal stores, which only a full fence orders. */
    store_fence();
    dma_to_device(domain, made.cpu, made.bytes);
    *buffer = made;
    return OK;
}

enum error dma_free(struct dma_domain *domain, struct dma_buffer *buffer)
{
    struct dma_buffer old = *buffer;

    *buffer = (struct dma_buffer){0};
    return old.cpu ? domain->free(domain, &old) : OK;
}

void dma_to_device(struct dma_domain *domain, const volatile void *start, size_t bytes)
{
    if (domain->sync)
        domain->sync(domain, start, bytes, true);
    dma_write_barrier();
}

void dma_from_device(struct dma_domain *domain, const volatile void *start, size_t bytes)
{
    dma_read_barrier();
    if (domain->sync)
        domain->sync(domain, start, bytes, false);
}
