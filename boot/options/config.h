/* plumb.cfg: one key=value a line, in whatever form an editor saved it. Pure. */
#pragma once

#include "boot/options/options.h"

#define CONFIG_MAX_BYTES (64 * KIB)

/* A file's settings and then the arguments, as one command line. */
struct config {
    struct arguments merged;
    unsigned *lines; /* where each of the file's words stood */
    size_t line_count;
};

/*
 * Leaves out each key that the arguments also have, so that they win even for a list. ERR_INVALID
 * is a usage error: `problem` then describes the first, *line says where, or 0 for the whole file,
 * and the sound lines and the arguments are still merged.
 */
MUST_CHECK enum error config_merge(struct config *config, const void *file, size_t bytes,
                                   const struct arguments *arguments, struct message *problem,
                                   unsigned *line);
void config_free(struct config *config);
