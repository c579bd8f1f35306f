/* From options to a run that is ready to start, all in firmware's world. */
#pragma once

#include "arch/mmu.h"
#include "boot/options/options.h"
#include "tests/harness/runner.h"

struct setup {
    struct options options;
    struct platform platform;
    struct console_choice console;
    struct run run;
    const struct paging_format *formats[MMU_MAX_FORMATS];
    struct plan_request request;
    struct message problem; /* describes any error below */
    bool usage_error;       /* the problem is with what was asked for, not with the machine */
};

/* Takes the snapshot, then settles the formats, the grants and the plan. It changes nothing. */
MUST_CHECK enum error setup_plan(struct setup *setup);

/* Starts the clock, takes memory, and lets the granted functions answer. */
MUST_CHECK enum error setup_machine(struct setup *setup);

/*
 * In either world, once the old plan is freed: plans another run with the same grants, for the
 * `tests` of these options, which must last. ERR_INVALID is a usage error.
 */
MUST_CHECK enum error setup_replan(struct setup *setup, struct options *options,
                                   struct message *problem);

/* The version and the build; and the note that starts a run's log with them. */
struct message setup_identity(void);
void setup_announce(void);

/* Notes what a reader of the log needs to know about this machine and this run. */
void setup_describe(const struct setup *setup, const struct arguments *arguments);
