/* Bus addresses that an IOMMU domain must not hand out. */
#pragma once

#include "drivers/platform/platform.h"

/*
 * Finds a region within `range` that a request might reach without being translated: a BAR, a
 * bridge's window, the interrupt range or a reserved region. The result has no bytes if there is
 * none.
 */
struct phys_range bus_conflict(const struct platform *platform, uint16_t segment,
                               struct phys_range range);
