/* What the tests that are built on mm/check share. */
#pragma once

#include "mm/check/sandbox.h"
#include "tests/harness/test.h"

/* That many sandboxes, in the live format. Skips the test if firmware spared too few frames. */
struct sandbox *test_sandboxes(size_t count);

/* Fails the test with the finding, if there is one, and ends it. */
void require_no_finding(const struct finding *finding);

/* Warns of the errata that keep tags off. */
void warn_of_tag_errata(void);

/*
 * The online CPU after this one whose TLB has the boot CPU's features, round and round. Start from
 * NULL, which gives one by the seed. Skips the test if there is none.
 */
struct cpu *next_partner(const struct cpu *previous);
