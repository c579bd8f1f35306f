/* The memory behind malloc. */
#pragma once

#include <stddef.h>

/* Call once. Until then, and once the range is used up, malloc returns NULL. */
void heap_init(void *base, size_t bytes);

/* What has been allocated and not freed. */
size_t heap_used_bytes(void);
