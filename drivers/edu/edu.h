/* The "edu" teaching device, 1234:11e8: a DMA engine with a small buffer of its own. */
#pragma once

#include "drivers/pci/driver.h"
#include "drivers/perf/stats.h"

struct edu {
    struct device *device;
    vaddr_t registers;
    struct stats_shard *stats;
};

/* There is no edu_close(): once bus mastering is off, the device can do no DMA. */
MUST_CHECK enum error edu_open(struct edu *edu, struct device *device);

/*
 * Moves one 64-bit word: STATS_WRITE from the bus address to the device, STATS_READ back. The
 * device reports no error, so OK means only that it is done. The caller syncs the memory.
 */
MUST_CHECK enum error edu_transfer(struct edu *edu, enum stats_direction direction, uint64_t bus);
