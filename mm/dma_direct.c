#include "mm/dma_direct.h"

#include "arch/cpu.h"
#include "arch/mmu.h"
#include "mm/frames.h"

static enum error alloc_frames(struct dma_domain *domain, uint64_t bytes, uint64_t alignment,
                               struct dma_buffer *buffer)
{
    void *frames = frames_alloc(bytes, alignment);

    (void)domain;
    *buffer = (struct dma_buffer){frames, identity_paddr(frames).value, bytes, NULL};
    return frames ? OK : ERR_NO_MEMORY;
}

static enum error free_frames(struct dma_domain *domain, const struct dma_buffer *buffer)
{
    (void)domain;
    return frames_free(buffer->cpu, buffer->bytes);
}

/* Writing back and dropping serves both ways, and does no harm where the device is coherent. */
static void flush(struct dma_domain *domain, const volatile void *start, size_t bytes,
                  bool to_device)
{
    (void)domain;
    (void)to_device;
    mmu_flush_cache(vaddr_of(start), bytes);
}

struct dma_domain dma_direct_domain_for(bool coherent)
{
    return (struct dma_domain){alloc_frames, free_frames, coherent ? NULL : flush, 64};
}

struct dma_domain dma_direct_domain(void)
{
    return dma_direct_domain_for(CPU_DMA_IS_COHERENT);
}
