/* What the tests of the platform parsers share. */
#pragma once

#include "drivers/platform/platform.h"
#include "tests/host/expect.h"

/* The fixture of a case that starts with an empty log, and with an empty snapshot in *state. */
int parser_setup(void **state);
int parser_teardown(void **state);

/* How often the text occurs in the log. */
unsigned notes_with(const char *text);

void put_le(uint8_t *place, size_t bytes, uint64_t value);

/* Each copy is misaligned and ends where its allocation does, so the sanitizers see a bad read. */
typedef void damaged_input_check(const uint8_t *input, size_t bytes);
void for_each_truncation(const void *valid, size_t bytes, damaged_input_check *check);
void for_seeded_mutations(const void *valid, size_t bytes, damaged_input_check *check);

/* Fails unless the snapshot keeps the promises of its header, whatever it was parsed from. */
void assert_snapshot_is_sound(const struct platform *platform);
