/* The sampling profiler. The boot CPU starts and stops it, while no other CPU is busy. */
#pragma once

#include "arch/alarm.h"
#include "drivers/perf/samples.h"

#define PROFILE_DEFAULT_HZ 1000
#define PROFILE_MAX_HZ 10000

struct profile {
    enum tick_source source;
    unsigned hz;
    struct sample *samples;
    size_t capacity;

    /* The profiler's own. */
    atomic_size_t claimed; /* may exceed the capacity */
    atomic_size_t ticks;
    uint64_t missed;
};

/* Samples every busy CPU, and every fault with an address. Gives why it cannot, or NULL. */
const char *profile_start(struct profile *profile);
void profile_stop(struct profile *profile);

/* How many samples it holds. */
size_t profile_count(const struct profile *profile);

/* Logs the profile. Call it once, after profile_stop(). */
void profile_report(struct profile *profile);
