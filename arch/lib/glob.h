#pragma once

#include <stdbool.h>

/* In the pattern, * stands for any text and ? for one character. */
bool glob_matches(const char *pattern, const char *text);
