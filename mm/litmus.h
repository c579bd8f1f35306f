/*
 * Runs a litmus shape on a group of CPUs, or of the host's threads.
 *
 * Each round of a batch has cells of its own, so the CPUs only meet before a round, and the
 * outcomes are counted after the batch. Roles, the cells' placement, what is cached beforehand and
 * each CPU's delay all vary, since a reordering needs a narrow coincidence.
 */
#pragma once

#include <stdatomic.h>

#include "arch/lib/poll.h"
#include "mm/litmus_shapes.h"

#define LITMUS_BATCH_ROUNDS 256
#define LITMUS_MAX_TRIALS 6
#define LITMUS_LINE_BYTES 128 /* the largest cache line in use */

/* One ordering, and what it has shown. */
struct litmus_trial {
    const struct ordering *ordering;
    uint64_t rounds;
    uint64_t concurrent_rounds; /* in which no CPU was away, as a virtual one can be */
    uint64_t outcomes;          /* of the shape */
    uint64_t corrupt_rounds;    /* with a value that was never stored, or a store that was lost */
};

struct litmus {
    const struct litmus_shape *shape;
    struct litmus_trial trials[LITMUS_MAX_TRIALS];
    size_t trial_count;

    /* The rest is private. */
    uint64_t batches, seed;
    struct deadline deadline;
    _Alignas(LITMUS_LINE_BYTES) atomic_bool stopped;
    struct litmus_seat {
        _Alignas(LITMUS_LINE_BYTES) _Atomic uint64_t meetings;
        _Alignas(LITMUS_LINE_BYTES) uint64_t long_waits;
        struct pair_values results[LITMUS_BATCH_ROUNDS];
    } seats[LITMUS_MAX_THREADS];
    _Alignas(LITMUS_LINE_BYTES) uint32_t
        cells[LITMUS_CELL_COUNT][LITMUS_BATCH_ROUNDS][LITMUS_LINE_BYTES / sizeof(uint32_t)];
};

/* Chooses the family's orderings that forbid the outcome on this CPU, and their controls. */
void litmus_init(struct litmus *litmus, const struct litmus_shape *shape,
                 enum ordering_family family);

/* Prepares for a group to add that many rounds to each trial, or as many as it can by then. */
void litmus_prepare(struct litmus *litmus, uint64_t rounds, struct deadline deadline,
                    uint64_t seed);

/* Each member of the group calls this, with a seat below the shape's thread_count. */
void litmus_play(struct litmus *litmus, unsigned seat);
