/* Arm ARM, B2.3, "Definition of the Arm memory model". This builds on the host too. */
#include "arch/ordering.h"

#include "arch/aarch64/lse.h"

#define STORE_FIRST "str %w[a], [%[x]];"
#define STORE_SECOND "str %w[b], [%[y]];"
#define LOAD_FIRST "ldr %w[a], [%[x]];"
#define LOAD_SECOND "ldr %w[b], [%[y]];"
#define DEPEND "eor %w[t], %w[a], %w[a];"
#define SWAP_FIRST ".arch_extension lse; swpal %w[a], %w[t], [%[x]];"
#define LOAD_FIRST_RCPC ".arch_extension rcpc; ldapr %w[a], [%[x]];"

#define ONE_WAY_PAIRS (ALL_PAIRS & ~BIT(PAIR_WR))

DEFINE_PAIRS(plain, "")
DEFINE_PAIRS(dmb, "dmb ish;")
DEFINE_PAIRS(dsb, "dsb sy;")
DEFINE_PAIR(swap_ww, SWAP_FIRST STORE_SECOND)
DEFINE_PAIR(swap_wr, SWAP_FIRST LOAD_SECOND)
DEFINE_PAIR(release_ww, STORE_FIRST "stlr %w[b], [%[y]];")
DEFINE_PAIR(release_acquire_wr, "stlr %w[a], [%[x]]; ldar %w[b], [%[y]];")
DEFINE_PAIR(acquire_rw, "ldar %w[a], [%[x]];" STORE_SECOND)
DEFINE_PAIR(acquire_rr, "ldar %w[a], [%[x]];" LOAD_SECOND)
DEFINE_PAIR(rcpc_rw, LOAD_FIRST_RCPC STORE_SECOND)
DEFINE_PAIR(rcpc_rr, LOAD_FIRST_RCPC LOAD_SECOND)
DEFINE_PAIR(stores_ww, STORE_FIRST "dmb ishst;" STORE_SECOND)
DEFINE_PAIR(loads_rw, LOAD_FIRST "dmb ishld;" STORE_SECOND)
DEFINE_PAIR(loads_rr, LOAD_FIRST "dmb ishld;" LOAD_SECOND)
DEFINE_PAIR(dependent_rw, LOAD_FIRST DEPEND "str %w[b], [%[y], %[t]];")
DEFINE_PAIR(dependent_rr, LOAD_FIRST DEPEND "ldr %w[b], [%[y], %[t]];")

static bool has_rcpc(void)
{
    uint64_t features;

    __asm__ volatile("mrs %0, id_aa64isar1_el1" : "=r"(features));
    return bit_field(features, 23, 20) >= 1;
}

const struct ordering ordering_plain = {"plain LDR and STR", ORDERING_NONE, 0,
                                        .pairs = PAIRS_OF(plain)};

const struct ordering *const orderings[] = {
    &(const struct ordering){"DMB ISH", ORDERING_FENCE, ALL_PAIRS, PAIRS_OF(dmb),
                             .control = &ordering_plain},
    &(const struct ordering){"DSB SY", ORDERING_FENCE, ALL_PAIRS, PAIRS_OF(dsb),
                             .control = &ordering_plain},
    &(const struct ordering){"SWPAL",
                             ORDERING_FENCE,
                             BIT(PAIR_WW) | BIT(PAIR_WR),
                             {swap_ww, swap_wr},
                             &ordering_plain,
                             has_lse},
    &(const struct ordering){"STLR and LDAR",
                             ORDERING_ATOMIC,
                             ALL_PAIRS,
                             {release_ww, release_acquire_wr, acquire_rw, acquire_rr},
                             .control = &ordering_plain},
    &(const struct ordering){"STLR and LDAPR",
                             ORDERING_ATOMIC,
                             ONE_WAY_PAIRS,
                             {release_ww, NULL, rcpc_rw, rcpc_rr},
                             &ordering_plain,
                             has_rcpc},
    &(const struct ordering){"DMB ISHST and DMB ISHLD",
                             ORDERING_ONE_WAY,
                             ONE_WAY_PAIRS,
                             {stores_ww, NULL, loads_rw, loads_rr},
                             .control = &ordering_plain},
    &(const struct ordering){"DMB ISHST and an address dependency",
                             ORDERING_ONE_WAY,
                             ONE_WAY_PAIRS,
                             {stores_ww, NULL, dependent_rw, dependent_rr},
                             .control = &ordering_plain},
    NULL,
};

void ordering_drain(void)
{
    __asm__ volatile("dmb ish" : : : "memory");
}
