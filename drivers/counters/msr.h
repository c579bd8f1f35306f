/* Counters in x86-64's MSRs. Every access is a probe, since an absent MSR faults. */
#pragma once

#include "drivers/counters/counter.h"

#define MSR_COUNTER_BITS 48
#define MSR_COUNTER_ENABLE BIT(22)
#define MSR_COUNTER_EVENT BITS(7, 0)

struct msr_counter {
    struct counter counter;
    uint32_t count_msrs[COUNTER_MAX_UNITS];

    /* What closing undoes, last first. */
    struct msr_change {
        uint32_t number;
        uint64_t mask;
        uint64_t old_value;
    } changes[2 * COUNTER_MAX_UNITS];
    size_t change_count;
};

/* It has no units yet. */
void msr_counter_init(struct msr_counter *source, const char *name, enum counter_kind kind);

MUST_CHECK enum error msr_read(uint32_t number, uint64_t *value);

/* Changes the mask's bits until the counter is closed. The others may have another owner. */
MUST_CHECK enum error msr_change(struct msr_counter *source, uint32_t number, uint64_t mask,
                                 uint64_t value);

/* Starts one unit. ERR_FAULT or ERR_DEVICE if its MSRs fault or ignore writes, as a guest's may. */
MUST_CHECK enum error msr_counter_start(struct msr_counter *source, unsigned unit,
                                        uint32_t control_msr, uint32_t count_msr, uint64_t control);
