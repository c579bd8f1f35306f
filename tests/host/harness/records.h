/* Short forms for adding to the run in progress. */
#pragma once

#include "tests/harness/recorder.h"
#include "tests/host/expect.h"

static inline void record_test(const char *name, enum outcome outcome, const char *cause)
{
    recorder_add((struct record){RECORD_TEST, outcome, .name = name, .text = cause});
}
