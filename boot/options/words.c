#include "boot/options/words.h"

#include <ctype.h>
#include <string.h>

#include "arch/lib/scan.h"
#include "boot/options/spelling.h"

const struct option *option_named_by(struct option_table table, const char *word)
{
    if (!scan_literal(&word, "--"))
        return NULL;

    size_t length = strcspn(word, "=");
    for (size_t i = 0; i < table.count; i++) {
        if (strlen(table.options[i].name) == length &&
            memcmp(table.options[i].name, word, length) == 0)
            return &table.options[i];
    }
    return NULL;
}

/* NULL if no option is near enough to be worth suggesting. */
static const struct option *nearest_option(struct option_table table, const char *word)
{
    while (*word && !isalnum((uint8_t)*word))
        word++;

    size_t length = strcspn(word, "=");
    const struct option *nearest = NULL;
    size_t least = length / 3 + 1;

    if (length == 0 || length > SPELLING_NAME_BYTES)
        return NULL;
    for (size_t i = 0; i < table.count; i++) {
        bool abbreviated = strncmp(table.options[i].name, word, length) == 0;
        size_t distance = abbreviated ? 0 : spelling_distance(word, length, table.options[i].name);

        if (distance < least) {
            least = distance;
            nearest = &table.options[i];
        }
    }
    return nearest;
}

static enum error refuse_unknown(struct option_table table, const char *word,
                                 struct message *problem)
{
    const struct option *nearest = nearest_option(table, word);

    if (nearest)
        message_add(problem, "unknown option; did you mean --%s?", nearest->name);
    else
        message_add(problem, "unknown option; --help lists them");
    return ERR_INVALID;
}

static enum error parse_value(struct options *options, const struct option *option,
                              const char *value, struct message *problem)
{
    if (!*value) {
        message_add(problem, "needs a value after '='; expected %s", option->expected);
        return ERR_INVALID;
    }

    enum error error = option->parse(options, value);
    if (error == OK || error == ERR_NO_MEMORY)
        return error;
    if (error == ERR_RANGE)
        message_add(problem, "a number is out of range; ");
    if (error == ERR_ALIGNMENT)
        message_add(problem, "the address is misaligned; ");
    message_add(problem, "expected %s", option->expected);
    return ERR_INVALID;
}

enum error option_parse_word(struct option_table table, struct options *options, const char *word,
                             const char *previous, struct message *problem)
{
    const struct option *option = option_named_by(table, word);

    spelling_quote(problem, word, option != NULL, previous);
    if (!option)
        return refuse_unknown(table, word, problem);
    if (spelling_hides_token(word)) {
        message_add(problem, "--token must be a word of its own");
        options->net.unsound |= option->network;
        return ERR_INVALID;
    }

    const char *cursor = word + strcspn(word, "=");
    bool has_value = scan_literal(&cursor, "=");
    if (option->parse) {
        const char *value = !has_value && option->implied ? option->implied : cursor;
        enum error error = parse_value(options, option, value, problem);

        options->net.unsound |= option->network && error != OK;
        return error;
    }
    if (has_value) {
        message_add(problem, "--%s takes no value", option->name);
        return ERR_INVALID;
    }
    *(bool *)((char *)options + option->flag) = true;
    return OK;
}
