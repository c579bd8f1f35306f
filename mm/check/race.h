/*
 * Races the walker's accessed and dirty updates against atomic changes of the entry. In each round
 * one CPU uses a page once, while another swaps its entry: either again and again for a fresh one,
 * or once for an invalid one. No swap may be undone, and no use may go unrecorded.
 */
#pragma once

#include "arch/lib/poll.h"
#include "mm/check/sandbox.h"

struct race {
    struct sandbox *sandbox;
    unsigned usage; /* PAGE_WAS_ACCESSED or PAGE_WAS_WRITTEN */
    uint64_t raced; /* the rounds in which both CPUs ran at once */
    struct finding finding;

    /* Private. */
    struct tlb_form form;
    _Atomic uint64_t *entry;
    unsigned level;
    bool is_table;
    uint64_t fresh;
    vaddr_t probe;

    /* From the swapper to the walker, and back. */
    _Alignas(128) _Atomic uint64_t round;
    _Atomic uint64_t beats;
    _Alignas(128) _Atomic uint64_t done;
    bool succeeded;
    bool overlapped;
    struct fault fault;
};

/* Maps a page for the next race, at any level. False if it did not fit. */
bool race_prepare(struct race *race);

/* A cpu_function for the walker. It returns when race_swap() does. */
void race_walk(void *argument);

/* Goes on until `raced` has reached the goal, something is found, or the deadline has passed. */
void race_swap(struct race *race, uint64_t goal, struct deadline deadline);
