/* The image's write gate, over a recorded machine. */
#pragma once

#include "drivers/gate/grant.h"
#include "tools/inspect/output.h"

/* What the command line asks for, as --bar, --device and --bind. */
struct gate_requests {
    struct grant_request *bars;
    size_t bar_count;
    struct device_request *devices;
    size_t device_count;
};

struct gate {
    const struct platform *recorded;
    struct platform assumed; /* the same, with a size for each BAR that has an address */
    struct gate_requests requests;
    struct grant *grants;
    struct device_grant *devices;
};

/* ERR_DENIED, with the image's message, if it would refuse a request. gate_close() must follow. */
enum error gate_open(struct gate *gate, const struct platform *platform,
                     struct gate_requests requests, struct message *refusal);
void gate_close(struct gate *gate);

/* The verdict on every BAR and on every function that has a driver, then the grants. */
void gate_report(const struct gate *gate, struct output *output);
