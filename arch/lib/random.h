/* Repeatable pseudo-random numbers: the SplitMix64 generator. */
#pragma once

#include "arch/lib/base.h"

/* Any state is a valid seed. */
struct random {
    uint64_t state;
};

/* One to one, and each input bit reaches every output bit. */
static inline uint64_t random_mix(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

/* The inverse of random_mix(). */
static inline uint64_t random_unmix(uint64_t value)
{
    value = (value ^ value >> 31 ^ value >> 62) * UINT64_C(0x319642b2d24d8ec3);
    value = (value ^ value >> 27 ^ value >> 54) * UINT64_C(0x96de1b173f119089);
    return value ^ value >> 30 ^ value >> 60;
}

static inline uint64_t random_next(struct random *random)
{
    random->state += UINT64_C(0x9e3779b97f4a7c15);
    return random_mix(random->state);
}

static inline uint64_t random_below(struct random *random, uint64_t limit)
{
    return (uint64_t)((unsigned __int128)random_next(random) * limit >> 64);
}
