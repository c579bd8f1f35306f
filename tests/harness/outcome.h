/* Inside the harness: how the running test has fared. */
#pragma once

#include "arch/lib/message.h"
#include "tests/harness/results.h"

struct ending {
    enum outcome outcome;
    struct message cause; /* the first failure, or the reason for a skip */
    bool by_dry_run;      /* it skipped only because it was not to write */
    uint64_t duration_ns;
};

void outcome_begin(void);

/* As test_fail(), but shown however many failures came before it. */
void outcome_fail(const char *format, ...) PRINTF_LIKE(1, 2);

/* A failure that comes after this counts against the next test. */
struct ending outcome_end(void);
