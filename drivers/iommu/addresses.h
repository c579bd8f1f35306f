/* Which bus addresses already mean something. */
#pragma once

#include "drivers/platform/platform.h"

/*
 * Something in the range that a request might reach without translation, or no bytes: a BAR, such
 * as a controller's own memory buffer, a bridge's window, the interrupt range, a reserved region.
 */
struct phys_range bus_conflict(const struct platform *platform, uint16_t segment,
                               struct phys_range range);
