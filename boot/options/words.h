/* Matching one word against the table of options, and saying what is wrong with it. */
#pragma once

#include "boot/options/options.h"

struct option {
    /* In place, as each pointer in the table costs the image a relocation. */
    char name[16];
    char help[48];
    /* A flag has no parser, and sets the bool at this offset in struct options. */
    size_t flag;
    /* A parser changes nothing when it refuses the value. */
    enum error (*parse)(struct options *options, const char *value);
    const char *value;    /* its form, for --help */
    const char *expected; /* the same in full, for a usage error */
    const char *implied;  /* if the value may be left out */
    bool network;         /* if it is refused, the network stays off */
};

struct option_table {
    const struct option *options;
    size_t count;
};

/* NULL unless the word is --NAME or --NAME=VALUE for one of them. */
const struct option *option_named_by(struct option_table table, const char *word);

/* ERR_INVALID is a usage error, which `problem` describes. `previous` is the word before, or NULL.
 */
enum error option_parse_word(struct option_table table, struct options *options, const char *word,
                             const char *previous, struct message *problem);
