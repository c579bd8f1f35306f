/* From options to a run that is ready to start, all in firmware's world. */
#pragma once

#include "boot/options.h"
#include "tests/harness/runner.h"

struct setup {
    struct options options;
    struct platform platform;
    struct uart_spec uart;
    struct run run;
    struct message problem; /* describes any error below */
    bool usage_error;       /* the problem is with what was asked for, not with the machine */
};

/* Takes the snapshot, then settles the formats, the grants and the plan. It changes nothing. */
MUST_CHECK enum error setup_plan(struct setup *setup);

/* Starts the clock, takes memory, and lets the granted functions answer. */
MUST_CHECK enum error setup_machine(struct setup *setup);

/* Notes what a reader of the log needs to know about this machine and this run. */
void setup_describe(const struct setup *setup);
