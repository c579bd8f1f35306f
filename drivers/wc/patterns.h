/*
 * Short patterns, each aimed at one kind of fault. Each stops at the first wrong word and returns
 * false. Otherwise it leaves the key's pattern in whatever it wrote.
 *
 * Where each access traps to a hypervisor, they can take minutes. So past a deadline they do only
 * their first step, and set exam->cut_short.
 */
#pragma once

#include "arch/lib/poll.h"
#include "drivers/wc/diagnosis.h"

#define PATTERN_PAGE_BYTES (4 * KIB)

/* Walks a one and a zero through the BAR's offset. *lines gets the bits that the window varies. */
bool patterns_address_lines(struct examination *exam, uint64_t *lines);

/* Walking bits, and data lines that switch together, in the page at that offset. */
bool patterns_data_lines(struct examination *exam, uint64_t page, struct deadline deadline);

/* Ever longer runs of writes to one word and to one block, with no read in between. */
bool patterns_rewrites(struct examination *exam, uint64_t page, struct deadline deadline);
