/* Fills the snapshot from a flattened device tree. */
#pragma once

#include "drivers/platform/dt_tree.h"
#include "drivers/platform/platform.h"

/*
 * `bytes` is how much may be read. ERR_MALFORMED if the format is broken anywhere; a node that
 * makes no sense only gets a note. The snapshot starts zeroed, keeps no pointer into the blob, and
 * needs platform_free() either way. The caller passes `no_map` to memmap_exclude().
 */
enum error dt_parse(struct platform *platform, const void *blob, size_t bytes);
