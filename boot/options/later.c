#include "boot/options/later.h"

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

enum error later_check_words(const struct arguments *words, enum option_property permitted,
                             struct message *problem)
{
    for (size_t i = 0; i < words->count; i++) {
        /* The parser has better words for what is no option at all. */
        if (has_property(words->words[i], permitted) ||
            !option_named_by(all_options, words->words[i]))
            continue;
        message_add(problem, "%.*s: not permitted here, where there is only",
                    (int)strcspn(words->words[i], "="), words->words[i]);
        for (size_t j = 0; j < all_options.count; j++) {
            if ((all_options.options[j].properties & permitted) && !all_options.options[j].prefix)
                message_add(problem, " --%s", all_options.options[j].name);
        }
        return ERR_DENIED;
    }
    return OK;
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

enum error later_parse(const struct options *boot, const struct arguments *given,
                       struct options *options, struct message *problem)
{
    struct arguments merged = {0};

    *options = (struct options){0};
    TRY(later_check_words(given, OPTION_FOR_RUN, problem));
    TRY(merge(&boot->arguments, given, &merged));
    return options_parse(options, &merged, problem);
}

void later_free(struct options *options)
{
    arguments_free(&options->arguments);
    options_free(options);
}
