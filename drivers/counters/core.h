/* An x86-64 core's own count of the combining buffers that leave it. */
#pragma once

#include "arch/cpu.h"
#include "drivers/counters/msr.h"

/* For the running CPU. It never takes counter 0, which is the profiler's. */
MUST_CHECK enum error core_counter_open(struct msr_counter *source, struct cpu_model model,
                                        struct message *why);
