#include "arch/x86_64/mtrr.h"

#define TYPE_BITS BITS(7, 0)
#define ADDRESS_BITS BITS(51, 12)
#define FIXED_RANGES_END MIB
#define LARGEST_PAGE_BYTES GIB

/* A mask with gaps matches many ranges. After this many edges, assume that the type changes. */
#define MAX_EDGES (2 * MTRR_MAX_PAIRS + 1)

const char *x86_type_name(enum x86_type type)
{
    static const char *const names[] = {"UC", "WC", "?", "?", "WT", "WP", "WB", "UC-"};

    return names[type];
}

/* Where AMD's write-back default above 4 GiB ends, or 0 if there is none. */
static uint64_t write_back_top(const struct mtrr_state *state)
{
    bool is_on = (state->amd_configuration & AMD_TOP_IS_WRITE_BACK) == AMD_TOP_IS_WRITE_BACK;

    return is_on ? state->amd_top & BITS(51, 23) : 0;
}

/* A bit for each type of the variable ranges that hold the address. */
static uint64_t matching_types(const struct mtrr_state *state, uint64_t address)
{
    uint64_t seen = 0;

    for (size_t i = 0; i < state->pair_count; i++) {
        uint64_t base = state->pairs[i].base;
        uint64_t mask = state->pairs[i].mask;

        if (mask & MTRR_PAIR_VALID && ((address ^ base) & mask & ADDRESS_BITS) == 0)
            seen |= BIT(base & 7);
    }
    return seen;
}

static uint64_t variable_type(const struct mtrr_state *state, uint64_t address)
{
    uint64_t seen = matching_types(state, address);

    if (!seen && address >= 4 * GIB && address < write_back_top(state))
        return X86_WB;
    if (!seen)
        return state->default_type & TYPE_BITS;
    if (seen == (BIT(X86_WT) | BIT(X86_WB)))
        return X86_WT;
    return seen & (seen - 1) ? X86_UC : (uint64_t)__builtin_ctzll(seen);
}

/* A byte for each of 8 ranges of 64 KiB, 16 of 16 KiB and 64 of 4 KiB. AMD uses the upper bits. */
static uint64_t fixed_type(const struct mtrr_state *state, uint64_t address)
{
    uint64_t index = address < 512 * KIB   ? address / (64 * KIB)
                     : address < 768 * KIB ? 8 + (address - 512 * KIB) / (16 * KIB)
                                           : 24 + (address - 768 * KIB) / (4 * KIB);

    return state->fixed[index / 8] >> index % 8 * 8;
}

static bool is_fixed(const struct mtrr_state *state, paddr_t address)
{
    return state->default_type & MTRR_FIXED_ENABLE && address.value < FIXED_RANGES_END;
}

enum x86_type mtrr_type(const struct mtrr_state *state, paddr_t address)
{
    if (!(state->default_type & MTRR_ENABLE))
        return X86_UC;
    return (is_fixed(state, address) ? fixed_type : variable_type)(state, address.value) & 7;
}

bool mtrr_is_defined(const struct mtrr_state *state, paddr_t address)
{
    uint64_t seen = is_fixed(state, address) ? 0 : matching_types(state, address.value);

    return !(seen & (seen - 1)) || seen & BIT(X86_UC) || seen == (BIT(X86_WT) | BIT(X86_WB));
}

struct phys_range mtrr_overlap_of(const struct mtrr_state *state, size_t first, size_t second)
{
    uint64_t a = state->pairs[first].base, a_mask = state->pairs[first].mask;
    uint64_t b = state->pairs[second].base, b_mask = state->pairs[second].mask;
    uint64_t either = ((a_mask | b_mask) & ADDRESS_BITS) | BIT(52);

    if (!(a_mask & b_mask & MTRR_PAIR_VALID) || (a ^ b) & a_mask & b_mask & ADDRESS_BITS)
        return (struct phys_range){0};
    return (struct phys_range){paddr(((a & a_mask) | (b & b_mask)) & ADDRESS_BITS),
                               either & -either};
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
    if (!(state->default_type & MTRR_ENABLE))
        return UINT64_MAX;
    if (is_fixed(state, address))
        return align_up(address.value + 1, 4 * KIB) - address.value;

    uint64_t type = variable_type(state, address.value);
    uint64_t position = address.value;
    uint64_t top = write_back_top(state);

    for (unsigned edges = 0; edges < MAX_EDGES; edges++) {
        uint64_t edge = position >= top ? UINT64_MAX : position < 4 * GIB ? 4 * GIB : top;

        for (size_t i = 0; i < state->pair_count; i++) {
            uint64_t mask = state->pairs[i].mask;
            if (mask & MTRR_PAIR_VALID)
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
