/*
 * The least forgiving MMU that the manuals allow: it caches every valid entry the moment it
 * appears, and drops one only for an invalidation that covers all that the entry reaches.
 *
 * It looks at the tables whenever the engine calls its backend. No barrier lies between two such
 * calls, so it takes the stores that it finds to have landed in the worst order. It fails the test
 * if
 *   - an entry becomes valid while an older translation of its addresses may be cached,
 *   - a contiguous run is not whole, aligned and uniform,
 *   - a table is linked before a barrier has published its contents,
 *   - a table is freed while a walk may reach it,
 *   - a pinned page is broken, or
 *   - an operation ends with a stale entry still cached.
 */
#pragma once

#include "tests/host/mm/mm_manual.h"

/* Starts with nothing stale. The root has no links yet. */
void tlb_start(const struct manual_format *format, uint64_t *root);
void tlb_stop(void);

void tlb_table_allocated(uint64_t *entries);
void tlb_table_freed(const uint64_t *entries);
void tlb_publish(void);
void tlb_invalidate(uint64_t start, uint64_t bytes);
void tlb_operation_ended(void);
