/* The architecture's half of arch/unaligned.h. */
#pragma once

#include "arch/unaligned.h"

bool unaligned_is_allowed(enum page_type type);

/* One load of 2, 4 or 8 bytes. mmio_read16() and the like may need an aligned address. */
uint64_t unaligned_load(vaddr_t source, size_t bytes);

/* Adds the forms that have no portable spelling, and returns how many. At most four. */
size_t unaligned_own_forms(struct unaligned_form *forms);
