/* One run's log as JSON, in small pieces, so that a run of any length needs no memory. */
#pragma once

#include "drivers/console/log.h"

#define RESULTS_FORMAT 1

/* Room for two lines of the log in which every character needs an escape. */
#define RESULTS_PIECE_BYTES (4 * LOG_LINE_BYTES + 128)

/* A plain copy of it goes on from the same place. */
struct results {
    const char *log; /* whole lines */
    size_t log_bytes;
    size_t run;
    bool running;

    /* These start as zeros. */
    unsigned section;
    size_t position;
    size_t items;
};

/* Fills in the next piece, which is no string, and gives its length. 0 after the last. */
size_t results_next(struct results *results, char text[RESULTS_PIECE_BYTES]);
