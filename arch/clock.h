/* Time, from the CPU's own counter: firmware's events stand still while Plumb's world runs. */
#pragma once

#include "arch/lib/base.h"
#include "arch/lib/error.h"
#include "arch/lib/message.h"
#include "arch/lib/poll.h"

/*
 * Sets the rate to what the CPU states if another clock agrees. Otherwise it is what the stall
 * shows, unless ACPI's timer, or failing that the 8254, contradicts it.
 */
enum error clock_init(enum error (*stall_us)(uint64_t microseconds));

/* Where that rate came from, and what each source gives. */
struct message clock_source(void);

/* Ordered against the instructions on both sides. */
uint64_t clock_ticks(void);

/* The rate that the CPU states, or 0. */
uint64_t clock_stated_hz(void);

/* The rate as timed against a PC's timer, or 0 without it. clock_hz() must be roughly right. */
uint64_t clock_hz_by_acpi_timer(void);
uint64_t clock_hz_by_pit(void);

uint64_t clock_hz(void);
uint64_t clock_ticks_to_ns(uint64_t ticks);

void clock_delay_us(uint64_t microseconds);
