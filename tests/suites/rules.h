/* What mm.rules and bench.rules share. */
#pragma once

#include "mm/rules/checker.h"

/* A checker for the running CPU and the live format. Skips the test if the part has no case. */
struct checker *rules_start(enum rules_part part);

/* Runs the cases that are left, and reports the findings. */
void rules_finish(struct checker *checker);
