/* Inside the harness: how the running test has fared. */
#pragma once

#include "arch/lib/message.h"
#include "tests/harness/results.h"

void outcome_begin(void);

/* As test_fail(), but shown however many failures came before it. */
void outcome_fail(const char *format, ...) PRINTF_LIKE(1, 2);

/*
 * Returns the outcome, and sets *cause to the first failure or to the reason for a skip. A failure
 * that comes after this counts against the next test.
 */
enum outcome outcome_end(struct message *cause);
