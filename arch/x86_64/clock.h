/* Inside arch/x86_64: timing another counter against the time-stamp counter. */
#pragma once

#include "arch/clock.h"

struct clock_lap {
    uint64_t ticks;
    uint32_t counts; /* by which the other counter rose, modulo 2^32 */
};

/* Takes about a millisecond. */
struct clock_lap x86_time_counter(uint32_t (*read)(void));
