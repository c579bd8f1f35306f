/* What each fuzz_NAME.c defines. It gives 0, and fails an assertion for a bad outcome. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);
