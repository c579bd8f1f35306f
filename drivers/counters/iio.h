/* The counters of a Xeon's integrated I/O stacks, from Skylake to Emerald Rapids. */
#pragma once

#include "arch/cpu.h"
#include "drivers/counters/msr.h"

/* Each stack of the running CPU's socket is a unit, unless it is absent or has no free counter. */
MUST_CHECK enum error iio_counter_open(struct msr_counter *source, struct cpu_model model,
                                       struct message *why);
