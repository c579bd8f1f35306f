/* Inside the harness: keeps the later rounds of a soak from repeating the first one's notes. */
#pragma once

#include <stdbool.h>

enum quietness {
    QUIET_NEVER,
    QUIET_UNTIL_FAILURE,
    QUIET_ALWAYS, /* for a test whose failures have been shown often enough */
};

void quiet_set(enum quietness quietness);
void quiet_on_failure(void);

/* Whether the running test has had an earlier round of the soak. */
bool quiet_is_repeat(void);
