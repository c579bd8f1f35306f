/* Time, from the CPU's own counter: firmware's events stand still while Plumb's world runs. */
#pragma once

#include "arch/base.h"
#include "arch/error.h"

/* Learns the counter's rate; where the CPU does not state it, by timing firmware's stall. */
enum error clock_init(enum error (*stall_us)(uint64_t microseconds));

/* Ordered against the instructions on both sides. */
uint64_t clock_ticks(void);

/* The rate that the CPU states, or 0. */
uint64_t clock_stated_hz(void);

uint64_t clock_hz(void);
uint64_t clock_ticks_to_ns(uint64_t ticks);

struct deadline {
    uint64_t ticks;
};

struct deadline deadline_in_us(uint64_t microseconds);
bool deadline_passed(struct deadline deadline);

void clock_delay_us(uint64_t microseconds);
