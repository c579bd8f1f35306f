#include "boot/serve/remote.h"

#include <string.h>

static bool same_name(const char *word, const char *other)
{
    size_t length = strcspn(word, "=");

    return length == strcspn(other, "=") && memcmp(word, other, length) == 0;
}

static bool has_property(const char *word, enum option_property property)
{
    const struct option *option = option_named_by(all_options, word);

    return option && (option->properties & property);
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
static enum http_status split_body(char *body, enum option_property permitted,
                                   struct arguments *words, struct message *answer)
{
    enum error error = arguments_from_text(words, body);

    for (size_t i = 0; i < words->count; i++) {
        /* The parser has better words for what is no option at all. */
        if (has_property(words->words[i], permitted) ||
            !option_named_by(all_options, words->words[i]))
            continue;
        message_add(answer, "%.*s: not permitted here, where there is only",
                    (int)strcspn(words->words[i], "="), words->words[i]);
        for (size_t j = 0; j < all_options.count; j++) {
            if ((all_options.options[j].properties & permitted) && !all_options.options[j].prefix)
                message_add(answer, " --%s", all_options.options[j].name);
        }
        return HTTP_FORBIDDEN;
    }
    return status_of(error, answer);
}

/* A new --run also drops the old --skip and --require. --soak and --repeat replace each other. */
static bool is_replaced(const char *word, const struct arguments *given)
{
    for (size_t i = 0; i < given->count; i++) {
        if (same_name(word, given->words[i]) ||
            ((same_name(word, "--skip") || same_name(word, "--require")) &&
             same_name(given->words[i], "--run")) ||
            (same_name(word, "--soak") && same_name(given->words[i], "--repeat")) ||
            (same_name(word, "--repeat") && same_name(given->words[i], "--soak")))
            return true;
    }
    return false;
}

static enum error merge(const struct arguments *boot, const struct arguments *given,
                        struct arguments *merged)
{
    for (size_t i = 0; i < boot->count; i++) {
        if (has_property(boot->words[i], OPTION_FOR_RUN) && !is_replaced(boot->words[i], given))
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
    enum http_status status = split_body(body, OPTION_FOR_RUN, &given, answer);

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

enum http_status remote_parse_finish(bool can_return, char *body, enum finish *finish,
                                     struct message *answer)
{
    struct options options = {0};
    struct arguments given;
    enum http_status status = split_body(body, OPTION_FOR_FINISH, &given, answer);

    /* So that the parser refuses a return to firmware that is gone. */
    if (status == HTTP_OK && !can_return)
        status = status_of(arguments_add(&given, strdup("--takeover")), answer);
    if (status == HTTP_OK)
        status = status_of(options_parse(&options, &given, answer), answer);
    if (status == HTTP_OK && options.finish_given)
        *finish = options.finish;
    options_free(&options);
    arguments_free(&given);
    return status;
}
