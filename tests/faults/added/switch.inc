/*
 * Only the files that hold a fault include this, so a changed catalogue rebuilds only those.
 *
 * A fault acts where FAULT(condition) is true. The planter adds the fault's name as a first
 * argument. The condition is evaluated only if PLUMB_FAULT in the environment holds that name.
 */
#pragma once

/* The first time, this says so: a fault that nothing provoked cannot have been found. */
#define FAULT(name, condition) ({                               \
    static int chosen_ = -1;                                    \
    static bool told_;                                          \
    if (unlikely(chosen_ < 0)) {                                \
        chosen_ = !g_strcmp0(getenv("PLUMB_FAULT"), name);      \
    }                                                           \
    bool acts_ = unlikely(chosen_) && (condition);              \
    if (acts_ && !qatomic_xchg(&told_, true)) {                 \
        fputs("provoked " name "\n", stderr);                   \
    }                                                           \
    acts_;                                                      \
})

/* True at every nth evaluation. */
#define ONE_IN(n) ({                                            \
    static uint64_t count_;                                     \
    qatomic_inc_fetch(&count_) % (n) == 0;                      \
})

/* Holds a race open for about a microsecond. */
#define DAWDLE() for (volatile int spin_ = 0; spin_ < 1000; spin_++)
