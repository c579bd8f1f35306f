/* Whether a write-combining mapping is in effect, judged from the times of stores. Pure. */
#pragma once

#include "arch/lib/message.h"

#define EFFECT_ROUNDS 15

enum effect {
    EFFECT_UNKNOWN,
    EFFECT_NO,
    EFFECT_YES,
    EFFECT_TRAPPED,
};

/* A slow device makes both mappings equally slow in a long burst, but not in a short one. */
enum effect_burst {
    EFFECT_LONG,  /* far more than the path to the device can buffer */
    EFFECT_SHORT, /* what an idle path takes in at once */
    EFFECT_BURST_COUNT,
};

enum effect_series {
    EFFECT_COMBINING,
    EFFECT_UNCACHED,
    EFFECT_SPLIT, /* combining, with a fence in the middle of each block */
    EFFECT_RAM,   /* the same stores to cached memory */
    EFFECT_SERIES_COUNT,
};

struct effect_times {
    uint64_t ns[EFFECT_BURST_COUNT][EFFECT_SERIES_COUNT][EFFECT_ROUNDS];
    /* A chain of loads from RAM, as it is and after a flush of its lines. */
    uint64_t cached_ns[EFFECT_ROUNDS], flushed_ns[EFFECT_ROUNDS];
    uint64_t tick_ns;
    bool uncached_stores_overlap; /* so they may be as fast as combining ones */
};

/* In thousandths: of the medians, and the least and the most that the quartiles allow. */
struct effect_ratio {
    uint64_t median, low, high;
};

struct effect_verdict {
    enum effect effect;
    struct effect_ratio gain; /* of combining over uncached stores, in long bursts */
    bool controls_held;       /* without that, the gain means nothing */
    bool no_gain;             /* they did, and combining was no faster */
    struct message evidence;
};

/* Never EFFECT_TRAPPED, which trapped.h decides. */
struct effect_verdict effect_judge(const struct effect_times *times);

/* "unknown", "no", "yes" or "trapped". */
const char *effect_name(enum effect effect);
