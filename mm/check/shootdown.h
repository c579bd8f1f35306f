/*
 * Rounds of invalidation. A round uses a page, changes its entry, invalidates, and uses the page
 * again. A page moves only by break-before-make, so good hardware never holds two translations.
 */
#pragma once

#include "mm/check/stage.h"

/* Calls the function on that CPU, and waits for it. */
typedef void cpu_visitor(struct cpu *cpu, cpu_function *function, void *argument);

struct shootdown {
    struct sandbox *sandbox;
    enum scene scene;
    /* Optional: the CPU that uses the pages. It is asked for any invalidation that is not
     * broadcast. */
    struct cpu *partner;
    cpu_visitor *visit;

    uint64_t rounds;
    uint64_t invalidations; /* fewer, where a partner's rounds share one of the whole TLB */
    uint64_t controls;      /* uses after a change and before its invalidation */
    uint64_t stale_controls;
    struct finding finding;

    /* Private. */
    struct stage stage;
    uint64_t goal;
    struct target *batch; /* NULL once the stage is over */
    size_t batch_count;
};

/* Runs about that many rounds on a new stage, if one fits. Call cells_write() first. */
void shootdown_run(struct shootdown *run, const struct tlb_form *form, uint64_t rounds);
