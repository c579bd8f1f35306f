/* Memory type range registers (Intel SDM volume 3, "Memory Type Range Registers"). Pure. */
#pragma once

#include "arch/base.h"

#define MTRR_MAX_PAIRS 40 /* all that fit below the fixed-range MSRs */

/* The MSRs' raw values. All zeros describes a CPU without MTRRs. */
struct mtrr_state {
    uint64_t default_type;
    size_t pair_count;
    struct {
        uint64_t base;
        uint64_t mask;
    } pairs[MTRR_MAX_PAIRS];
};

/* How far from the address the type is certain to stay the same. Past 1 GiB it may understate. */
uint64_t mtrr_uniform_bytes(const struct mtrr_state *state, paddr_t address);

/* The boot CPU's, read by cpu_detect(). */
extern struct mtrr_state x86_mtrrs;
