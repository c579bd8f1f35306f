/* The lines that frame a run. */
#pragma once

#include "tests/harness/outcome.h"

void ktap_begin(uint64_t planned);

/* Numbers and counts the result. The reason is for a skip. */
void ktap_result(const char *name, enum outcome outcome, const char *reason);

/* Prints the end line, and gives whether the verdict is a pass. */
bool ktap_end(void);

/* The whole output of a run that was asked for wrongly. */
void ktap_usage_error(const char *problem);
