/* --monitor and --do: commands in place of a run. All inside Plumb's world. */
#pragma once

#include "boot/monitor/terminal.h"
#include "boot/options/options.h"
#include "drivers/gate/typed.h"
#include "tests/harness/results.h"

/* What the monitor needs of the boot. */
struct monitor_host {
    const struct options *options;
    struct typed_context gate;
    const struct grants *grants;
    struct terminal_link link;

    /* Adds to `grants`, as another --bar would. */
    enum error (*grant)(const struct grant_request *request, struct message *problem);
    /* Runs tests to their end line. An error is why they could not start. */
    enum error (*run)(const struct options *options, struct results *results,
                      struct message *problem);
};

/* Obeys --do and then, with --monitor, the operator. Its own result, `monitor`, ends the log. */
void monitor_run(const struct monitor_host *host, struct results *results);
