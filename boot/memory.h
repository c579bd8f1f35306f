/* Everything that Plumb takes from firmware's memory, and the map that it will run on. */
#pragma once

#include "arch/lib/message.h"
#include "drivers/platform/platform.h"
#include "tests/harness/runner.h"

/* The heap and the log, which come before anything that could report a failure. */
MUST_CHECK enum error memory_start(void);

/*
 * Takes the ranges of --exclude out of usable RAM. ERR_DENIED, with the reason, for one that holds
 * no RAM, or the image, the heap or the log.
 */
MUST_CHECK enum error memory_exclude(struct memmap *map, const struct phys_range *ranges,
                                     size_t count, struct message *refusal);

/*
 * Allocates the frame arena and the CPUs' stacks, and fills in the run's memory. An ECAM window
 * that cannot be mapped is dropped from the snapshot, with a note.
 */
MUST_CHECK enum error memory_prepare(struct platform *platform, struct phys_range console,
                                     struct run *run, struct message *problem);

/* Adds uncached memory to the map. ERR_RANGE if it overlaps RAM or is out of the CPU's reach. */
MUST_CHECK enum error memory_add_device(struct mm_layout *layout, const struct memmap *map,
                                        struct phys_range range);
