/* DMA with nothing in between: frames from the arena, at their physical addresses. */
#pragma once

#include "mm/dma.h"

/* Its syncs flush the caches, unless all DMA on this architecture is coherent. */
struct dma_domain dma_direct_domain(void);

/* For a device that is known to be coherent, or known not to be. */
struct dma_domain dma_direct_domain_for(bool coherent);
