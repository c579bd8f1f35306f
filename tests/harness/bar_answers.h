/* Inside the harness: the three answers for each granted BAR, gathered from its tests. */
#pragma once

#include "tests/harness/outcome.h"
#include "tests/harness/run.h"

MUST_CHECK enum error bar_answers_begin(const struct run *run);
void bar_answers_end(void);

void bar_answers_begin_case(const struct plan_case *item);
void bar_answers_end_case(const struct ending *ending);

/* Offers what test_answer() was given. Returns whether it answers one of the BAR's questions. */
bool bar_answers_offer(const char *answer, const char *evidence);

/* Records them for each BAR that a test was planned for. */
void bar_answers_record(void);
