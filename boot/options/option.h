/* One row of a table of options: its type, how its value is read, and what is wrong with a word. */
#pragma once

#include "arch/lib/error.h"
#include "arch/lib/message.h"

enum option_type {
    OPTION_FLAG,     /* bool */
    OPTION_TEXT,     /* const char * */
    OPTION_NUMBER,   /* uint64_t, from `least` to `most` */
    OPTION_SECONDS,  /* uint64_t, in microseconds */
    OPTION_SWITCH,   /* bool: whether the value is the second of the two `choices` */
    OPTION_CHOICE,   /* unsigned: the value's index among the `choices` */
    OPTION_PATTERNS, /* struct pattern_list, which repeats add to */
    OPTION_VALUE,    /* whatever `parse` reads */
    OPTION_LIST,     /* an array from malloc, to which each repeat adds what `parse` reads */
    OPTION_ARRAY,    /* the same, in place, for at most `most` items */
};

enum option_property {
    OPTION_FOR_RUN = 1 << 0,    /* POST /run may set it */
    OPTION_FOR_FINISH = 1 << 1, /* POST /finish may set it */
    OPTION_NETWORK = 1 << 2,    /* if it is refused, the network stays off */
    OPTION_COMMANDS = 1 << 3,   /* its value is commands, of which `run` takes options */
};

struct option {
    const char *name;
    const char *form; /* of its value, for --help; NULL for a flag */
    const char *help;
    const char *expected; /* the form in full, for a usage error */
    const char
        *prefix; /* if set, this row takes only values that start so, and a later one the rest */
    const char *implied; /* the value, if that may be left out */
    unsigned properties;

    /* Offsets count from the start of the structure that the table fills. */
    enum option_type type;
    size_t offset;
    size_t given_offset; /* unless 0, of a bool that is set with the value */
    size_t count_offset; /* of a list's or an array's length */
    size_t item_bytes;
    uint64_t least, most;
    const char *choices; /* with '|' between them */
    /* It changes nothing but the value, and a single value not at all if it returns an error. */
    enum error (*parse)(const char *text, void *value);
};

struct option_table {
    const struct option *options;
    size_t count;
};

/* NULL unless the word is --NAME or --NAME=VALUE for one of the options. */
const struct option *option_named_by(struct option_table table, const char *word);

/*
 * Stores the word's value in `values`. ERR_INVALID is a usage error, which `problem` describes.
 * `previous` is the word before, or NULL.
 */
enum error option_parse_word(struct option_table table, void *values, const char *word,
                             const char *previous, struct message *problem);

/* The option whose name the word resembles, with or without dashes; or NULL. */
const struct option *option_resembling(struct option_table table, const char *word);

/* Frees what the option's repeats have added to `values`. */
void option_free(const struct option *option, void *values);

/* Reads a number of up to six decimals, in millionths, and moves the cursor past it. */
enum error option_scan_decimal(const char **cursor, uint64_t most, uint64_t *millionths);
