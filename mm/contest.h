/*
 * Two CPUs, or two of the host's threads, change one word with one atomic instruction. Each adds
 * up the changes that it made. Unless one was lost, the word ends as the sum of them all.
 */
#pragma once

#include <stdatomic.h>

#include "arch/atomics.h"
#include "arch/lib/poll.h"

#define CONTEST_LINE_BYTES 128 /* the largest cache line in use */

struct contest {
    const struct atomic_form *form;
    uint64_t wanted_rounds;
    struct deadline deadline;

    /* The rest starts as zeros. */
    atomic_bool stopped;
    _Alignas(CONTEST_LINE_BYTES) volatile uint64_t word[2];
    struct contest_seat {
        _Alignas(CONTEST_LINE_BYTES) _Atomic uint64_t bursts;
        uint64_t rounds; /* the bursts during which the other side ran */
        uint64_t change;
    } seats[2];
};

/* Each side calls this, with a seat of 0 or 1. */
void contest_play(struct contest *contest, unsigned seat);

/* Once both have returned: what word[half] must hold, and the rounds in which both ran. */
uint64_t contest_expected(const struct contest *contest, unsigned half);
uint64_t contest_rounds(const struct contest *contest);
