/* A copy of the log that may outlive a reset, in RAM that the next boot looks at. */
#pragma once

#include "drivers/console/log.h"

#define RAM_LOG_BYTES MIB

struct ram_log_area {
    uint64_t magic;
    /* The text's length, and above it the text's CRC-32: one store, which a reset cannot tear. */
    _Atomic uint64_t seal;
    char text[RAM_LOG_BYTES - 2 * sizeof(uint64_t)];
};

struct ram_log {
    struct log_sink sink; /* first, so that it finds the rest */
    struct ram_log_area *area;
    void (*flush)(vaddr_t start, uint64_t bytes); /* a reset drops what is only in a cache */
    size_t dropped_bytes;
    size_t gap_bytes; /* of the line that stands for those */
};

/* Empties the area, and prepares the sink. A long log loses its middle, and a line says so. */
void ram_log_start(struct ram_log *log, struct ram_log_area *area,
                   void (*flush)(vaddr_t start, uint64_t bytes));

/* Reads only the first word. */
bool ram_log_is_marked(const struct ram_log_area *area);

/* The length of a marked area's text. ERR_MALFORMED if it did not survive. */
MUST_CHECK enum error ram_log_check(const struct ram_log_area *area, size_t *bytes);
