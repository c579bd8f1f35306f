/* What the server offers, and how it reaches the layers above it. */
#pragma once

#include "arch/cpu.h"
#include "drivers/http/exchange.h"
#include "drivers/http/settings.h"
#include "drivers/wc/window.h"
#include "tests/harness/results.h"

/* Takes a request's body, as a string that it may change. `answer` explains any refusal. */
typedef enum http_status http_command(char *body, struct message *answer);

struct http_run {
    size_t log_start;
    const struct results *results; /* all zeros until the run begins */
};

struct http_site {
    struct http_service service;      /* first, so that a route finds the rest */
    char token[HTTP_TOKEN_BYTES + 1]; /* padded with zeros; with none, nothing can be changed */

    const struct http_run *runs;
    size_t run_count; /* at least 1 */
    bool running;     /* from when a run is accepted, and so counted, until it has ended */

    const char *why_no_window; /* NULL while the window is mapped */
    struct window window;      /* its `stats` are always there */
    uint64_t window_offset;    /* of its first byte, in the grant */
    bool dry_run;

    /* Calls the function, and survives a device that makes it fault. */
    enum error (*guard)(cpu_function *function, void *argument);
    /* These only accept the work. It starts once the server has returned to its caller. */
    http_command *run;
    http_command *finish;
    void (*describe_usage)(struct message *text);
};
