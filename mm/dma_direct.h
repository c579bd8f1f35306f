/* DMA with nothing in between: frames from the arena, at their physical addresses. */
#pragma once

#include "mm/dma.h"

/* Unless every device of this architecture sees the caches, its syncs flush them. */
struct dma_domain dma_direct_domain(void);

/* For a device that is known to see them, or known not to. */
struct dma_domain dma_direct_domain_for(bool coherent);
