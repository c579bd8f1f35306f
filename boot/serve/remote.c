#include "boot/serve/remote.h"

#include <string.h>

/* A list of what is allowed, so that a new option is out of the network's reach by default. */
static const char *const run_names[] = {
    "--run",         "--skip",         "--seed",           "--repeat", "--duration", "--timeout",
    "--cpu",         "--profile",      "--profile-source", "--unwind", "--expect",   "--dry-run",
    "--wc-min-rate", "--wc-sequences", "--wc-partial",     NULL,
};
static const char *const finish_names[] = {"--finish", NULL};

static bool same_name(const char *word, const char *other)
{
    size_t length = strcspn(word, "=");

    return length == strcspn(other, "=") && memcmp(word, other, length) == 0;
}

static bool is_among(const char *word, const char *const *names)
{
    while (*names && !same_name(word, *names))
        names++;
    return *names != NULL;
}

static enum http_status status_of(enum error error, struct message *answer)
{
    if (error == OK)
        return HTTP_OK;
    if (error == ERR_INVALID)
        return HTTP_BAD_REQUEST;
    *answer = (struct message){0};
    message_add(answer, "cannot read the options: %s", error_text(error));
    return HTTP_INTERNAL_ERROR;
}

/* The words are the caller's to free, whatever the status. */
static enum http_status split_body(char *body, const char *const *names, struct arguments *words,
                                   struct message *answer)
{
    enum error error = arguments_from_text(words, body);

    for (size_t i = 0; i < words->count; i++) {
        /* The parser has better words for what is no option at all. */
        if (is_among(words->words[i], names) || !options_has(words->words[i]))
            continue;
        message_add(answer, "%.*s: not permitted here, where there is only",
                    (int)strcspn(words->words[i], "="), words->words[i]);
        for (; *names; names++)
            message_add(answer, " %s", *names);
        return HTTP_FORBIDDEN;
    }
    return status_of(error, answer);
}

/* A new choice of tests also ends the old one's exceptions. */
static bool is_replaced(const char *word, const struct arguments *given)
{
    for (size_t i = 0; i < given->count; i++) {
        if (same_name(word, given->words[i]) ||
            (same_name(word, "--skip") && same_name(given->words[i], "--run")))
            return true;
    }
    return false;
}

static enum error merge(const struct arguments *boot, const struct arguments *given,
                        struct arguments *merged)
{
    for (size_t i = 0; i < boot->count; i++) {
        if (is_among(boot->words[i], run_names) && !is_replaced(boot->words[i], given))
            TRY(arguments_add(merged, strdup(boot->words[i])));
    }
    for (size_t i = 0; i < given->count; i++)
        TRY(arguments_add(merged, strdup(given->words[i])));
    return OK;
}

enum http_status remote_parse_run(const struct options *boot, char *body, struct options *options,
                                  struct message *answer)
{
    struct arguments given;
    struct arguments merged = {0};
    enum http_status status = split_body(body, run_names, &given, answer);

    *options = (struct options){0};
    if (status == HTTP_OK)
        status = status_of(merge(&boot->arguments, &given, &merged), answer);
    if (status == HTTP_OK)
        status = status_of(options_parse(options, &merged, answer), answer);
    arguments_free(&given);
    return status;
}

void remote_free(struct options *options)
{
    arguments_free(&options->arguments);
    options_free(options);
}

enum http_status remote_parse_finish(struct options *boot, char *body, struct message *answer)
{
    struct options options = {0};
    struct arguments given;
    enum http_status status = split_body(body, finish_names, &given, answer);

    /* So that the parser refuses a return to firmware that is gone. */
    if (status == HTTP_OK && boot->takeover)
        status = status_of(arguments_add(&given, strdup("--takeover")), answer);
    if (status == HTTP_OK)
        status = status_of(options_parse(&options, &given, answer), answer);
    if (status == HTTP_OK && options.finish_given) {
        boot->finish = options.finish;
        boot->finish_given = true;
    }
    options_free(&options);
    arguments_free(&given);
    return status;
}
