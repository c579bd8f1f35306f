/* Memory type range registers (Intel SDM volume 3, "Memory Type Range Registers"). Pure. */
#pragma once

#include "arch/lib/base.h"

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

/* As the MTRRs and the PAT both encode them. The last is the PAT's alone. */
enum x86_type {
    X86_UC = 0,
    X86_WC = 1,
    X86_WT = 4,
    X86_WP = 5,
    X86_WB = 6,
    X86_UC_MINUS = 7,
};

/* For an address above the fixed ranges, which end at 1 MiB. UC if the MTRRs are off. */
enum x86_type mtrr_type(const struct mtrr_state *state, paddr_t address);

/* What the CPU makes of the two together (the SDM's table of effective memory types). */
enum x86_type mtrr_effective_type(enum x86_type mtrr, enum x86_type pat);

/* How far from the address the type is certain to stay the same. Past 1 GiB it may understate. */
uint64_t mtrr_uniform_bytes(const struct mtrr_state *state, paddr_t address);

/* The boot CPU's, read by cpu_detect(). */
extern struct mtrr_state x86_mtrrs;
