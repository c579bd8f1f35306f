/* One run's results as JSON, in small pieces, so that a run of any length needs no memory. */
#pragma once

#include "drivers/console/log.h"
#include "tests/harness/results.h"

#define JSON_FORMAT 1

/* Room for a record's two strings, even if every character needs an escape. */
#define JSON_PIECE_BYTES (4 * LOG_LINE_BYTES + 128)

/* A plain copy of it goes on from the same place. */
struct json {
    struct results results;
    size_t run;
    const char *verdict;
    unsigned section;
    size_t cursor;
    size_t items;
};

/* What the run adds after this call is left out, so that the text's length is fixed. */
struct json json_start(const struct results *results, size_t run, bool running);

/* Fills in the next piece, without a terminator, and returns its length. 0 after the last. */
size_t json_next(struct json *json, char text[JSON_PIECE_BYTES]);
