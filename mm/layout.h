/*
 * The identity map that Plumb runs on, as a description that can be built in any format.
 *
 *   0                 never mapped, so that a null pointer faults
 *   usable RAM        write-back, writable, never executable; rounded inward to whole pages
 *     image text      read-only, executable
 *     image constants read-only
 *     stack guards    not mapped
 *   device registers  uncached, never executable; rounded outward
 *   scratch window    the top 4 TiB of the address space, for tests' own mappings
 */
#pragma once

#include "mm/space.h"

#define MM_SCRATCH_BYTES (4 * TIB)

enum mm_region_kind {
    MM_REGION_CODE,
    MM_REGION_CONSTANTS,
    MM_REGION_HOLE,
    MM_REGION_DEVICE,
    MM_REGION_CONFIG, /* PCI configuration space, where writes must not be posted */
};

struct mm_region {
    enum mm_region_kind kind;
    struct phys_range range;
};

struct mm_layout {
    const struct phys_range *ram; /* sorted, and no two touch */
    size_t ram_count;
    struct mm_region *regions; /* from malloc */
    size_t region_count;
};

/* The first three kinds lie in RAM, and must be whole pages in every format that gets built. */
MUST_CHECK enum error mm_layout_add(struct mm_layout *layout, enum mm_region_kind kind,
                                    struct phys_range range);

/* Fills an empty space that is not live. On failure *failed_range is the range that did not fit. */
MUST_CHECK enum error mm_layout_build(const struct mm_layout *layout, struct mm_space *space,
                                      struct phys_range *failed_range);

static inline vaddr_t mm_scratch_start(const struct paging_format *format)
{
    return vaddr(BIT(format->address_bits) - MM_SCRATCH_BYTES);
}
