/* Walks a one and a zero through each bit of a virtual and of a physical address. */
#pragma once

#include "mm/check/sandbox.h"

/*
 * Checks one page size, which may be that of a contiguous run, in one half. It overwrites the
 * spread frames, and writes through a page only where a read has come back right. Returns how many
 * addresses it tried.
 */
uint64_t addresses_check(struct sandbox *sandbox, uint64_t page_bytes, bool upper,
                         struct finding *finding);
