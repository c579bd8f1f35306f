/* Results as lines of the log. */
#pragma once

#include "tests/harness/results.h"

void ktap_print_plan(const struct results *results);
void ktap_print_record(const struct record *record);
void ktap_print_end(const struct results *results);
