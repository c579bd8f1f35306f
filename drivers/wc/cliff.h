/* Whether a throughput curve collapses as its bursts grow. Nothing here touches a device. */
#pragma once

#include "arch/lib/base.h"

/* Healthy links settle at up to 2.5 times below their peak, and a reported cliff is 77 times. */
#define CLIFF_FACTOR 8

struct burst_rate {
    uint64_t bytes;
    uint64_t rate; /* as timing_rate() gives it */
};

struct cliff {
    struct burst_rate top;  /* the fastest of the shorter bursts */
    struct burst_rate foot; /* the first that is CLIFF_FACTOR times slower, as all after it are */
};

/* The points go from the shortest burst to the longest. */
bool cliff_find(const struct burst_rate *points, size_t count, struct cliff *cliff);

struct cliff_meter {
    /* Measures bursts of that size again. 0 if there is no time for it. */
    uint64_t (*rate)(void *context, uint64_t bytes);
    /* As timing_stolen_percent(). */
    unsigned (*stolen_percent)(void *context, uint64_t nanoseconds);
    void *context;
};

enum cliff_verdict {
    CLIFF_ABSENT,
    CLIFF_CONFIRMED,
    CLIFF_TOO_NOISY, /* the CPU is taken away so often that any long burst is slow */
    CLIFF_NO_TIME,
};

/* Measures both ends again, several times, and puts their latest rates into the cliff. */
enum cliff_verdict cliff_confirm(struct cliff *cliff, const struct cliff_meter *meter);
