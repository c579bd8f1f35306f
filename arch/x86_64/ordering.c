/* Intel SDM volume 3, "Memory Ordering"; AMD APM volume 2, 7.2. This builds on the host too. */
#include "arch/ordering.h"

#define STORE_FIRST "movl %[a], (%[x]);"
#define STORE_SECOND "movl %[b], (%[y]);"
#define LOAD_FIRST "movl (%[x]), %[a];"
#define LOAD_SECOND "movl (%[y]), %[b];"
#define STREAM_FIRST "movnti %[a], (%[x]);"

/* Only a load may pass an earlier store. */
#define TSO_PAIRS (ALL_PAIRS & ~BIT(PAIR_WR))

DEFINE_PAIRS(plain, "")
DEFINE_PAIRS(mfence, "mfence;")
DEFINE_PAIRS(locked, "lock addl $0, (%%rsp);")
DEFINE_PAIR(exchange_ww, "xchgl %[a], (%[x]); xchgl %[b], (%[y]);")
DEFINE_PAIR(exchange_wr, "xchgl %[a], (%[x]);" LOAD_SECOND)
DEFINE_PAIR(exchange_rw, LOAD_FIRST "xchgl %[b], (%[y]);")
DEFINE_PAIR(stream_ww, STREAM_FIRST STORE_SECOND)
DEFINE_PAIR(sfence_ww, STREAM_FIRST "sfence;" STORE_SECOND)
DEFINE_PAIR(lfence_rw, LOAD_FIRST "lfence;" STORE_SECOND)
DEFINE_PAIR(lfence_rr, LOAD_FIRST "lfence;" LOAD_SECOND)

const struct ordering ordering_plain = {"plain MOV", ORDERING_NONE, TSO_PAIRS,
                                        .pairs = PAIRS_OF(plain)};

static const struct ordering streaming = {"MOVNTI alone", ORDERING_NONE,
                                          BIT(PAIR_RW) | BIT(PAIR_RR),
                                          .pairs = {stream_ww, NULL, plain_rw, plain_rr}};

const struct ordering *const orderings[] = {
    &(const struct ordering){"MFENCE", ORDERING_FENCE, ALL_PAIRS, PAIRS_OF(mfence),
                             .control = &ordering_plain},
    &(const struct ordering){"LOCK ADD", ORDERING_FENCE, ALL_PAIRS, PAIRS_OF(locked),
                             .control = &ordering_plain},
    &(const struct ordering){"XCHG",
                             ORDERING_ATOMIC,
                             ALL_PAIRS,
                             {exchange_ww, exchange_wr, exchange_rw, plain_rr},
                             .control = &ordering_plain},
    &(const struct ordering){"SFENCE after MOVNTI, and LFENCE",
                             ORDERING_ONE_WAY,
                             TSO_PAIRS,
                             {sfence_ww, NULL, lfence_rw, lfence_rr},
                             .control = &streaming},
    NULL,
};

void ordering_drain(void)
{
    __asm__ volatile("mfence" : : : "memory");
}
