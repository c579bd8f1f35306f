/* The address space that Plumb's world runs on. */
#pragma once

#include "mm/layout.h"

/* Tables from the frame arena, for this CPU's MMU. It also serves spaces that never go live. */
struct mm_backend *mm_native_backend(void);

/*
 * Builds the layout in that format and moves Plumb's world onto it. Any other mappings of the old
 * space are lost. Call it on the boot CPU, while no other CPU is in Plumb's world.
 * If the layout does not fit, nothing changes and *failed_range is the range at fault.
 */
MUST_CHECK enum error mm_activate(const struct mm_layout *layout,
                                  const struct paging_format *format,
                                  struct phys_range *failed_range);

/* NULL while Plumb's world still runs on firmware's tables. Safe in any handler. */
struct mm_space *mm_active(void);

/* Unused addresses in its scratch window, with a gap on either side. For the boot CPU. */
MUST_CHECK enum error mm_reserve(uint64_t bytes, uint64_t alignment, vaddr_t *start);

/* Unmaps the whole window, and makes all of it free again. */
MUST_CHECK enum error mm_release_scratch(void);
