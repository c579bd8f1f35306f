/* Fills the snapshot from a flattened device tree. */
#pragma once

#include "drivers/platform/platform.h"

#define DT_HEADER_BYTES 40
#define DT_MAX_BYTES (4 * MIB)

/* The size that a blob's header states, or 0 without the magic number. Reads 8 bytes. */
size_t dt_total_bytes(const void *blob);

/*
 * `bytes` is how much may be read. ERR_MALFORMED if the format is broken anywhere; a node that
 * makes no sense only gets a note. The snapshot starts zeroed, keeps no pointer into the blob, and
 * needs platform_free() either way. The caller passes `no_map` to memmap_exclude().
 */
enum error dt_parse(struct platform *platform, const void *blob, size_t bytes);
