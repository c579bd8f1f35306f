/* The log of a takeover, kept in RAM for the boot after it. For firmware's world. */
#pragma once

#include "drivers/console/log.h"
#include "drivers/platform/memmap.h"

/*
 * Looks for the log of an earlier run, and saves it beside this run's log file, or else copies it
 * into this log. Call it before the large allocations, which could overwrite it.
 */
void saved_log_collect(const struct memmap *map, const char *log_path);

/* Returns the sink that saves this run's log; or NULL, with a note, if its place is in use. */
struct log_sink *saved_log_open(void);
