/* --serve: staying up after the run, for requests and more runs. All inside Plumb's world. */
#pragma once

#include "boot/options/options.h"
#include "tests/harness/plan.h"
#include "tests/harness/results.h"

/* What the server needs of the boot. It must outlive the server. */
struct serve_host {
    const struct options *options;
    const struct grant *window; /* the first --bar, or NULL */
    const struct results *first_run;
    bool can_return; /* to firmware */

    /* Plans another run with the same grants. ERR_INVALID is a usage error. */
    enum error (*plan)(const struct options *options, struct plan *plan, struct message *problem);
    void (*run)(const struct options *options, const struct plan *plan, void (*between_tests)(void),
                struct results *results);
    /* Shows the verdict of the run that has just ended, and delivers its log. */
    void (*publish)(const struct results *results);
    /* Keeps the board's watchdog from firing. */
    void (*keep_alive)(void);
};

/* Starts to listen, if --serve asks for that. Notes where or why not. True if it listens. */
bool serve_open(const struct serve_host *host);

/*
 * After the first run's end line: serves until POST /finish, which may change *finish, or until the
 * NIC fails. Returns whether every later run passed.
 */
bool serve_until_finished(enum finish *finish);
