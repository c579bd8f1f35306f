/* The image's options. Parsing prints nothing and calls no firmware. */
#pragma once

#include "arch/lib/message.h"
#include "boot/options/arguments.h"
#include "boot/options/console_choice.h"
#include "drivers/gate/grant.h"
#include "drivers/http/settings.h"
#include "drivers/net/settings.h"
#include "tests/harness/run_options.h"

#define OPTIONS_MAX_EXCLUDED 32

enum finish {
    FINISH_RETURN,
    FINISH_POWEROFF,
    FINISH_RESET,
    FINISH_HALT,
};

/* Strings point into the arguments, which must outlive the options. */
struct options {
    struct arguments arguments;

    bool help;
    bool version;
    bool list;
    bool takeover;

    bool finish_given;
    enum finish finish; /* see options_finish() */

    bool no_log_file;     /* --out=none */
    const char *log_path; /* NULL for the default */

    const char *config_path; /* NULL for the default */
    size_t bad_word;         /* the index of the first that was refused, or SIZE_MAX */

    struct console_request console;

    struct phys_range excluded[OPTIONS_MAX_EXCLUDED];
    size_t excluded_count;

    const char *paging; /* as typed, or NULL */
    const char *e2h;    /* "on", "off" or NULL */

    struct grant_request *bars;
    size_t bar_count;
    struct device_request *devices;
    size_t device_count;

    struct net_settings net;
    struct http_settings serve;

    bool seed_given;
    struct run_options tests;
};

/*
 * ERR_INVALID is a usage error, and `problem` then describes the first one. Every valid argument
 * takes effect even so, because an unattended machine must still obey --finish and --out.
 * Lists add up; otherwise the last of a repeated option wins.
 */
enum error options_parse(struct options *options, const struct arguments *arguments,
                         struct message *problem);
void options_free(struct options *options);

/* Whether there is an option of that name, without the dashes, which takes no value. */
bool options_is_flag(const char *name);

/* Whether the word names an option, whatever its value. */
bool options_has(const char *word);

/* What --finish asked for; by default, return while there is firmware to return to, else halt. */
enum finish options_finish(const struct options *options, bool taken_over);

/* Appends the text of --help to the log. */
void options_log_help(void);
