/* Results as lines of the log. */
#pragma once

#include "tests/harness/results.h"

void ktap_print_plan(const struct results *results);
void ktap_print_record(const struct record *record);

/* Many results share a line, which follows the last of them. */
void ktap_add_duration(const struct results *results, const struct record *test);

void ktap_print_end(const struct results *results);
