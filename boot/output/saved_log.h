/* The log of a takeover, kept in RAM for the boot after it. For firmware's world. */
#pragma once

#include "drivers/console/log.h"
#include "drivers/platform/memmap.h"

/*
 * Looks for an earlier run's, and saves it beside this run's log file, or else copies it into this
 * log. Call it before the large allocations, which could land on it.
 */
void keepsake_collect(const struct memmap *map, const char *log_path);

/* The sink for this run's, or NULL, with a note, if the place is taken. */
struct log_sink *keepsake_open(void);
