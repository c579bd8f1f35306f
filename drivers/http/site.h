/* What the server offers, and how it reaches the layers above it. */
#pragma once

#include "arch/cpu.h"
#include "drivers/http/request.h"
#include "drivers/http/settings.h"
#include "drivers/wc/window.h"

/* Takes a request's body, as a string that it may change. `answer` explains any refusal. */
typedef enum http_status http_command(char *body, struct message *answer);

struct http_site {
    char token[HTTP_TOKEN_BYTES + 1]; /* padded with zeros; with none, nothing can be changed */

    /* Where each run starts in the log. There is at least one. */
    const size_t *run_starts;
    size_t run_count;
    bool running; /* from when a run is accepted, and so counted, until it has ended */

    const char *window_obstacle; /* why the window cannot be used, or NULL while it is mapped */
    struct window window;        /* its `stats` are always there */
    uint64_t window_offset;      /* of its first byte, in the grant */
    bool dry_run;

    /* Calls the function, and survives a device that makes it fault. */
    enum error (*guard)(cpu_function *function, void *argument);
    /* These only accept the work. It starts once the server has returned to its caller. */
    http_command *run;
    http_command *finish;
    void (*describe_usage)(struct message *text);
};
