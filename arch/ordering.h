/*
 * The architecture's ways to keep two accesses to RAM in order, for litmus tests. Each pair is in
 * assembly, so that the CPU sees exactly those instructions.
 */
#pragma once

#include "arch/lib/base.h"

/* The first access and the second: W is a store and R a load. */
enum access_pair {
    PAIR_WW,
    PAIR_WR,
    PAIR_RW,
    PAIR_RR,
    PAIR_COUNT,
};

#define ALL_PAIRS (BIT(PAIR_COUNT) - 1)

struct pair_values {
    uint32_t first, second;
};

/* A store takes its value from `values`, and a load returns it there. */
typedef struct pair_values pair_function(uint32_t *first, uint32_t *second,
                                         struct pair_values values);

enum ordering_family {
    ORDERING_NONE,
    ORDERING_FENCE,   /* full barriers */
    ORDERING_ATOMIC,  /* what compilers make of C11's atomics */
    ORDERING_ONE_WAY, /* barriers for stores alone or loads alone, and dependencies */
};

struct ordering {
    const char *name;
    enum ordering_family family;
    unsigned ordered_pairs; /* bit n is set if the architecture keeps pair n in order */
    pair_function *pairs[PAIR_COUNT];
    const struct ordering *control; /* the same accesses with nothing to order them */
    bool (*is_available)(void);     /* NULL if every CPU has it */
};

extern const struct ordering ordering_plain;

/* The others, and then NULL. */
extern const struct ordering *const orderings[];

/* Orders every earlier access, non-temporal stores included, before every later one. */
void ordering_drain(void);

/* For an architecture's table. The code has addresses x and y, values a and b, and a spare t. */
#define DEFINE_PAIR(name, code)                                                                  \
    static struct pair_values name(uint32_t *first, uint32_t *second, struct pair_values values) \
    {                                                                                            \
        uint64_t spare;                                                                          \
        __asm__ volatile(code                                                                    \
                         : [a] "+&r"(values.first), [b] "+&r"(values.second), [t] "=&r"(spare),  \
                           "+m"(*first), "+m"(*second)                                           \
                         : [x] "r"(first), [y] "r"(second)                                       \
                         : "memory", "cc");                                                      \
        return values;                                                                           \
    }

/* All four pairs, from the architecture's plain accesses and what goes between them. */
#define DEFINE_PAIRS(name, between)                          \
    DEFINE_PAIR(name##_ww, STORE_FIRST between STORE_SECOND) \
    DEFINE_PAIR(name##_wr, STORE_FIRST between LOAD_SECOND)  \
    DEFINE_PAIR(name##_rw, LOAD_FIRST between STORE_SECOND)  \
    DEFINE_PAIR(name##_rr, LOAD_FIRST between LOAD_SECOND)

#define PAIRS_OF(name)                             \
    {                                              \
        name##_ww, name##_wr, name##_rw, name##_rr \
    }
