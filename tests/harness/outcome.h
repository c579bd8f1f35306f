/* Inside the harness: how the running test has fared. */
#pragma once

#include "arch/message.h"

enum outcome {
    OUTCOME_PASS,
    OUTCOME_FAIL,
    OUTCOME_SKIP,
    OUTCOME_COUNT,
};

void outcome_begin(void);

/* *reason is set for a skip. */
enum outcome outcome_end(struct message *reason);
