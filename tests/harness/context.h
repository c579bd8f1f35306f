/* Inside the harness: what the running case was given, and what it has taken. */
#pragma once

#include "tests/harness/run.h"

void context_begin(const struct run *run, const struct plan_case *item, uint64_t seed);

const struct run *context_run(void);

/* Calls what the test deferred, then unmaps and frees all that it took. */
void context_release(void);
