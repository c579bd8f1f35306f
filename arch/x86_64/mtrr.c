#include "arch/x86_64/mtrr.h"

#define DEFAULT_FIXED_ENABLE BIT(10)
#define DEFAULT_ENABLE BIT(11)
#define MASK_VALID BIT(11)
#define TYPE_BITS BITS(7, 0)
#define ADDRESS_BITS BITS(51, 12)
#define FIXED_RANGES_END MIB
#define LARGEST_PAGE_BYTES GIB

/* A mask with gaps matches many ranges. After this many edges, assume that the type changes. */
#define MAX_EDGES (2 * MTRR_MAX_PAIRS + 1)

static uint64_t variable_type(const struct mtrr_state *state, uint64_t address)
{
    uint64_t seen = 0;

    for (size_t i = 0; i < state->pair_count; i++) {
        uint64_t base = state->pairs[i].base;
        uint64_t mask = state->pairs[i].mask;

        if (mask & MASK_VALID && ((address ^ base) & mask & ADDRESS_BITS) == 0)
            seen |= BIT(base & 7);
    }
    if (!seen)
        return state->default_type & TYPE_BITS;
    if (seen == (BIT(X86_WT) | BIT(X86_WB)))
        return X86_WT;
    return seen & (seen - 1) ? X86_UC : (uint64_t)__builtin_ctzll(seen);
}

enum x86_type mtrr_type(const struct mtrr_state *state, paddr_t address)
{
    return state->default_type & DEFAULT_ENABLE ? variable_type(state, address.value) & 7 : X86_UC;
}

enum x86_type mtrr_effective_type(enum x86_type mtrr, enum x86_type pat)
{
    switch (pat) {
    case X86_WB:
        return mtrr;
    case X86_UC_MINUS:
        return mtrr == X86_WC || mtrr == X86_WP ? X86_WC : X86_UC;
    case X86_WT:
    case X86_WP:
        return mtrr == X86_UC || mtrr == X86_WC ? X86_UC : pat;
    default:
        return pat;
    }
}

/* The next address at which this pair may start or stop matching, or UINT64_MAX. */
static uint64_t next_edge(uint64_t base, uint64_t mask, uint64_t address)
{
    uint64_t size = mask & -mask;

    if (!mask)
        return UINT64_MAX;
    if ((mask + size) & mask || ((address ^ base) & mask) == 0)
        return align_up(address + 1, size);

    /* Address bits above the mask are not compared, so the range repeats. */
    uint64_t period = mask + size;
    uint64_t start = align_down(address, period) + (base & mask);

    return start > address ? start : start + period;
}

uint64_t mtrr_uniform_bytes(const struct mtrr_state *state, paddr_t address)
{
    if (!(state->default_type & DEFAULT_ENABLE))
        return UINT64_MAX;
    if (state->default_type & DEFAULT_FIXED_ENABLE && address.value < FIXED_RANGES_END)
        return align_up(address.value + 1, 4 * KIB) - address.value;

    uint64_t type = variable_type(state, address.value);
    uint64_t position = address.value;

    for (unsigned edges = 0; edges < MAX_EDGES; edges++) {
        uint64_t edge = UINT64_MAX;

        for (size_t i = 0; i < state->pair_count; i++) {
            uint64_t mask = state->pairs[i].mask;
            if (mask & MASK_VALID)
                edge =
                    min_u64(edge, next_edge(state->pairs[i].base, mask & ADDRESS_BITS, position));
        }
        position = edge;
        if (position - address.value >= LARGEST_PAGE_BYTES ||
            variable_type(state, position) != type)
            break;
    }
    return position - address.value;
}
