/* Physical frames, from one arena that was taken from firmware at the start. */
#pragma once

#include "arch/lib/base.h"
#include "arch/lib/error.h"

#define FRAME_BYTES (4 * KIB)

/* The arena's first frames become its bitmap. */
void frames_init(struct phys_range range);

/* Sizes round up to whole frames, and the alignment is a power of two. NULL if nothing fits. */
void *frames_alloc(uint64_t bytes, uint64_t alignment);

/* ERR_INVALID, and nothing is freed, unless all of the range is allocated. */
MUST_CHECK enum error frames_free(void *start, uint64_t bytes);

uint64_t frames_free_bytes(void);

/* For a backend of mm/space.h whose tables are frames. */
struct mm_backend;
void *frames_alloc_table(struct mm_backend *backend, size_t bytes);
void frames_free_table(struct mm_backend *backend, void *table, size_t bytes);
