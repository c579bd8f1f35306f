/* The user's own counter: the register that --wc-counter names. */
#pragma once

#include "drivers/counters/counter.h"
#include "drivers/gate/counters.h"

struct register_counter {
    struct counter counter;
    vaddr_t address;
};

/* The caller maps the register at that address, uncached. It is only ever read. */
void register_counter_open(struct register_counter *source, const struct counter_grant *grant,
                           vaddr_t address);
