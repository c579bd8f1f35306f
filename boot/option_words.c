#include "boot/option_words.h"

#include <ctype.h>
#include <string.h>

#include "arch/scan.h"

/* No option's name is near this long, so a longer word is not a mistyped one. */
#define NAME_BYTES 32

static const struct option *find_option(struct option_table table, const char *name, size_t length)
{
    for (size_t i = 0; i < table.count; i++) {
        if (strlen(table.options[i].name) == length &&
            memcmp(table.options[i].name, name, length) == 0)
            return &table.options[i];
    }
    return NULL;
}

/* Edits that turn one word into the other, ignoring case; a swap of neighbours counts as one. */
static size_t edit_distance(const char *typed, size_t typed_length, const char *name)
{
    size_t name_length = strlen(name);
    uint8_t cost[NAME_BYTES + 1][NAME_BYTES + 1];

    for (size_t i = 0; i <= typed_length; i++) {
        for (size_t j = 0; j <= name_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            bool differs = tolower((uint8_t)typed[i - 1]) != name[j - 1];
            uint64_t best = min_u64(cost[i - 1][j], cost[i][j - 1]) + 1;

            best = min_u64(best, cost[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && typed[i - 1] == name[j - 2] && typed[i - 2] == name[j - 1])
                best = min_u64(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[typed_length][name_length];
}

/* NULL if no option is near enough to be worth suggesting. */
static const struct option *nearest_option(struct option_table table, const char *word)
{
    while (*word && !isalnum((uint8_t)*word))
        word++;

    size_t length = strcspn(word, "=");
    const struct option *nearest = NULL;
    size_t least = length / 3 + 1;

    if (length == 0 || length > NAME_BYTES)
        return NULL;
    for (size_t i = 0; i < table.count; i++) {
        bool abbreviated = strncmp(table.options[i].name, word, length) == 0;
        size_t distance = abbreviated ? 0 : edit_distance(word, length, table.options[i].name);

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
                             struct message *problem)
{
    const char *cursor = word;
    bool has_dashes = scan_literal(&cursor, "--");
    size_t name_length = strcspn(cursor, "=");
    const struct option *option = has_dashes ? find_option(table, cursor, name_length) : NULL;

    message_start(problem, "", *word ? word : "\"\"");
    if (!option)
        return refuse_unknown(table, word, problem);

    cursor += name_length;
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
