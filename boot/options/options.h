/* The image's options. Parsing prints nothing and calls no firmware. */
#pragma once

#include "arch/lib/message.h"
#include "boot/options/arguments.h"
#include "boot/options/console_choice.h"
#include "boot/options/option.h"
#include "drivers/gate/counters.h"
#include "drivers/http/settings.h"
#include "drivers/net/settings.h"
#include "tests/harness/run_options.h"

#define OPTIONS_MAX_EXCLUDED 32

/* In the order of the choices of --finish. */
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

    bool monitor;
    const char *commands; /* of --do, or NULL */

    bool finish_given;
    enum finish finish; /* if it is not given, the mode decides */

    bool no_log_file;     /* --out=none */
    const char *log_path; /* NULL for the default */

    const char *config_path; /* NULL for the default */
    size_t bad_word;         /* the index of the first that was refused, or SIZE_MAX */

    struct console_request console;

    struct phys_range excluded[OPTIONS_MAX_EXCLUDED];
    size_t excluded_count;
    bool all_ram;

    const char *paging; /* as typed, or NULL */
    bool e2h_given;
    bool e2h;

    struct grant_request *bars;
    size_t bar_count;
    struct device_request *devices;
    size_t device_count;
    struct counter_request *counters;
    size_t counter_count;
    bool assign_pci;

    struct net_settings net;
    struct http_settings serve;

    bool seed_given;
    bool profile_source_given;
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

/* The option without which the word has no effect, if that one is missing; otherwise NULL. */
const char *options_lacking(const struct options *options, const char *word);

static inline bool options_want_monitor(const struct options *options)
{
    return options->monitor || options->commands;
}

/* Whether there is an option of that name, without the dashes, which takes no value. */
bool options_is_flag(const char *name);

extern const struct option_table all_options;

/* Appends the text of --help to the log. */
void options_log_help(void);
