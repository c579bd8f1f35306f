/* A run, from a request to its results. The first run of a boot and every later one use this. */
#pragma once

#include "boot/memory.h"
#include "boot/mode.h"
#include "tests/harness/plan.h"

/* The machine, ready for tests. Runs only read it. It must not lie on firmware's stack. */
struct testbed {
    const struct mode *mode;
    struct survey survey;
    struct memory memory;
    bool network_wanted;
};

/* What surrounds a run. Each part is optional. */
struct run_hooks {
    /* Calls the function inside Plumb's world, for a caller that is not there yet. */
    enum error (*enter_world)(cpu_function *function, void *argument);
    void (*between_tests)(void);
    void (*before_end_line)(void);
    /* Something that was asked for and could not be set up. It fails as `boot.setup`, before the
     * tests. */
    const char *shortfall;
    const char *(*stop_key)(void); /* in place of one that drops the other keys */
};

/* Chooses the tests. `problem` describes any error, and ERR_INVALID is a usage error. */
MUST_CHECK enum error run_plan(const struct survey *survey, const struct options *options,
                               struct plan *plan, struct message *problem);

/* Prints the plan, describes the machine, runs the tests, and ends the results. */
void run_perform(const struct testbed *testbed, const struct options *options,
                 const struct plan *plan, struct run_hooks hooks, struct results *results);

/* Records, in place of a run, why there can be none: a usage error, or a failed `boot.setup`. */
void run_refuse(enum error error, const char *problem, struct results *results);

/* Starts a run's log with the version, the build and the image's address. */
void run_print_banner(void);

/* The same, on a cleared screen. */
void run_announce(const struct mode *mode);

/* The version and the build. */
struct message run_identity(void);

/* Draws the results of the latest run on the screen, if there is one. */
void run_show_verdict(const struct mode *mode, const struct results *results, const char *footer,
                      bool text_follows);
