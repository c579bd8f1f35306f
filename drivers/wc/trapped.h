/* Finds the pages of a window in which every store goes through a hypervisor. */
#pragma once

#include "arch/lib/message.h"
#include "arch/lib/poll.h"
#include "drivers/wc/window.h"

/* The smallest that a second stage can trap. */
#define TRAPPED_PAGE_BYTES (4 * KIB)

struct trapped {
    uint64_t pages, timed_pages, trapped_pages;
    /* Of the trapped ones: offsets in the BAR, and the quickest store. */
    uint64_t first, last;
    uint64_t store_ns;
};

/* The control: the best time of one block to cached RAM. */
uint64_t trapped_time_ram(void);

/* The rule, for the best time of one block to a page and to RAM. */
bool trapped_is_slow(uint64_t block_ns, uint64_t ram_block_ns);

/*
 * Times one block of the key's pattern in each page. It starts with both ends and goes on ever more
 * finely, so what it has done by the deadline is spread evenly.
 */
struct trapped trapped_scan(const struct window *window, uint64_t key, uint64_t ram_block_ns,
                            struct deadline deadline,
                            void (*progress)(uint64_t done, uint64_t total));

/* Which pages trap, and the likely cause. */
struct message trapped_describe(const struct trapped *trapped, const struct grant *grant,
                                bool may_be_guest);
