/* What the operator says the machine as a whole must have. */
#pragma once

#include "drivers/platform/platform.h"

#define MACHINE_FIRMWARE_PATTERN_BYTES 160

/* One --expect=machine[,cpus=N][,ram=SIZE][,firmware=GLOB]. A term that is not stated is zero. */
struct machine_expectation {
    const char *text;
    uint64_t cpus;      /* exactly */
    uint64_t ram_bytes; /* at least, less what firmware may keep */
    char firmware[MACHINE_FIRMWARE_PATTERN_BYTES];
};

/* The text must outlive the expectation. Fails with ERR_MALFORMED or ERR_RANGE. */
enum error machine_expectation_parse(const char *text, struct machine_expectation *expectation);

/* Says in which ways the machine falls short. Empty if it does not. */
struct message machine_expectation_check(const struct machine_expectation *expectation,
                                         const struct platform *platform, unsigned cpus);
