/* The monitor's commands, as data. Parsing is pure. */
#pragma once

#include "arch/lib/message.h"
#include "arch/store.h"
#include "drivers/gate/grant.h"

enum verb {
    VERB_NONE, /* an empty line */
    VERB_PCI,
    VERB_READ,
    VERB_WRITE,
    VERB_FILL,
    VERB_DUMP,
    VERB_LOOKUP,
    VERB_RUN,
    VERB_GRANT,
    VERB_HELP,
    VERB_EXIT,
};

enum place_kind {
    PLACE_BAR,
    PLACE_CONFIG,
    PLACE_ADDRESS, /* a virtual one, which is only ever read */
};

struct command {
    enum verb verb;
    const char *rest; /* the text after the verb, for those that take no PLACE */

    enum place_kind kind;
    struct grant_request place; /* with the bytes that the command touches; or the offset alone */
    bool is_combining;
    unsigned width;
    uint64_t value;
    const struct store_sequence *sequence; /* may be NULL */

    bool loops;
    uint64_t count; /* 0 for a loop that only a key ends */
};

/* The text must outlive the command. ERR_INVALID, and then `problem` says what was expected. */
MUST_CHECK enum error command_parse(const char *text, struct command *command,
                                    struct message *problem);

/* Prints the help: on one command, or for "" on all. ERR_INVALID if there is no such command. */
MUST_CHECK enum error command_help(const char *name, struct message *problem);
