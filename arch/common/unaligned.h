/* The architecture's half of arch/unaligned.h. */
#pragma once

#include "arch/unaligned.h"

bool unaligned_is_allowed(enum page_type type);

/* Adds the forms that have no portable spelling, and returns how many. At most four. */
size_t unaligned_own_forms(struct unaligned_form *forms);
