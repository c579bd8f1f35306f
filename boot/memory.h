/* Everything that Plumb takes from firmware's memory, and the map that it will run on. */
#pragma once

#include "arch/lib/message.h"
#include "drivers/platform/platform.h"
#include "mm/check/spread.h"
#include "mm/layout.h"

/* Allocates the heap, the log and the results. Nothing can report a failure before that. */
MUST_CHECK enum error memory_start(void);

/*
 * Takes the ranges of --exclude out of usable RAM. ERR_DENIED, with the reason, for one that holds
 * no RAM, or the image, the heap or the log.
 */
MUST_CHECK enum error memory_exclude(struct memmap *map, const struct phys_range *ranges,
                                     size_t count, struct message *refusal);

/* Where not all RAM may be safe to touch, keeps Plumb below the places that firmware chose. */
void memory_stay_low(struct memmap *map);

/* Drops the ECAM windows and IOMMUs that lie in RAM or out of the CPU's reach. */
void memory_drop_unmappable(struct platform *platform);

struct memory {
    struct mm_layout layout;        /* of the identity map */
    struct phys_range unmapped_ram; /* see test_unmapped_ram() */
    struct spread spread;
};

/* Allocates the frame arena, which is larger `for_devices`, the CPUs' stacks and the spread. */
MUST_CHECK enum error memory_prepare(struct memory *memory, const struct platform *platform,
                                     bool for_devices, struct message *problem);

/* Adds uncached memory to the map. ERR_RANGE if it overlaps RAM or is out of the CPU's reach. */
MUST_CHECK enum error memory_add_device(struct mm_layout *layout, const struct memmap *map,
                                        struct phys_range range);
