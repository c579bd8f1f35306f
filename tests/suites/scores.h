/* What the tests that count whole writes share. */
#pragma once

#include "drivers/wc/score.h"

/* Records ID.hits, .attempts, .rate, .low and .high, unless there was no attempt. */
void report_score(const char *id, struct score score);
