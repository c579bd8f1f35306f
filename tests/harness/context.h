/* Inside the harness: what the running case was given, and what it has taken. */
#pragma once

#include "tests/harness/run.h"

void context_begin_run(const struct run *run);
void context_begin(const struct run *run, const struct plan_case *item, uint64_t round);

/* Looks for a key that asks to stop the run, and returns whether one has been pressed. */
bool context_poll_stop_key(void);

/* The name of that key, or NULL. */
const char *context_stop_key(void);

const struct run *context_run(void);

/* Calls what the test deferred, then unmaps and frees all that it took. */
void context_release(void);
