/* Memory type range registers (Intel SDM volume 3, "Memory Type Range Registers"). Pure. */
#pragma once

#include "arch/lib/base.h"

#define MTRR_MAX_PAIRS 40 /* all that fit below the fixed-range MSRs */

#define MTRR_FIXED_COUNT 11

#define MTRR_FIXED_ENABLE BIT(10)
#define MTRR_ENABLE BIT(11)
#define MTRR_PAIR_VALID BIT(11)

/* In AMD's SYSCFG. With both bits of the second, memory from 4 GiB to TOM2 defaults to WB. */
#define AMD_FIXED_DRAM_WRITABLE BIT(19)
#define AMD_TOP_IS_WRITE_BACK BITS(22, 21)

/* The MSRs' raw values. All zeros describes a CPU without MTRRs. */
struct mtrr_state {
    uint64_t default_type;
    size_t pair_count;
    struct {
        uint64_t base;
        uint64_t mask;
    } pairs[MTRR_MAX_PAIRS];
    uint64_t fixed[MTRR_FIXED_COUNT]; /* in the order of their addresses */
    uint64_t amd_configuration;
    uint64_t amd_top; /* TOM2 */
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

const char *x86_type_name(enum x86_type type);

/* UC if the MTRRs are off, or if ranges overlap there in a way that is undefined. */
enum x86_type mtrr_type(const struct mtrr_state *state, paddr_t address);
bool mtrr_is_defined(const struct mtrr_state *state, paddr_t address);

static inline enum x86_type mtrr_pair_type(const struct mtrr_state *state, size_t index)
{
    return state->pairs[index].base & 7;
}

/* The lowest range that two variable ranges share. No bytes if there is none. */
struct phys_range mtrr_overlap_of(const struct mtrr_state *state, size_t first, size_t second);

/* What the CPU makes of the two together (the SDM's table of effective memory types). */
enum x86_type mtrr_effective_type(enum x86_type mtrr, enum x86_type pat);

/* How far from the address the type is certain to stay the same. Past 1 GiB it may understate. */
uint64_t mtrr_uniform_bytes(const struct mtrr_state *state, paddr_t address);

/* The boot CPU's, read by cpu_detect(). */
extern struct mtrr_state x86_mtrrs;

/* Reads those of the running CPU, which must have them. It is in features.c. */
void x86_read_mtrrs(struct mtrr_state *state);
