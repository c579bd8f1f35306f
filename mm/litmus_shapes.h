/* Litmus shapes: a few CPUs make two accesses each, and one outcome would show a reordering. */
#pragma once

#include "arch/ordering.h"

#define LITMUS_MAX_THREADS 4
#define LITMUS_MAX_VALUE 2

/* Every cell starts at 0. The spare one gives a second access to a thread that needs only one. */
enum litmus_cell {
    LITMUS_X,
    LITMUS_Y,
    LITMUS_SPARE,
    LITMUS_CELL_COUNT,
};

struct litmus_access {
    bool is_load;
    enum litmus_cell cell;
    uint32_t value; /* what a store writes, or what a load returns in the shape's outcome */
};

struct litmus_shape {
    const char *outcome; /* in words */
    unsigned thread_count;
    struct litmus_access threads[LITMUS_MAX_THREADS][2];
    uint32_t final[LITMUS_CELL_COUNT]; /* what the outcome leaves in a cell; 0 for any value */
};

extern const struct litmus_shape litmus_mp, litmus_sb, litmus_lb, litmus_r, litmus_s, litmus_2w2w,
    litmus_corr, litmus_wrc, litmus_iriw;

/* What that thread of the shape runs, or NULL if the ordering has no such pair. */
pair_function *litmus_code(const struct litmus_shape *shape, unsigned thread,
                           const struct ordering *ordering);

/* Whether the architecture forbids the shape's outcome under that ordering. */
bool litmus_is_forbidden(const struct litmus_shape *shape, const struct ordering *ordering);
