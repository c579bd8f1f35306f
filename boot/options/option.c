#include "boot/options/option.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "arch/lib/scan.h"
#include "boot/options/spelling.h"
#include "tests/harness/run_options.h"

#define MILLION UINT64_C(1000000)
#define MAX_SECONDS (366 * 24 * 3600)

const struct option *option_named_by(struct option_table table, const char *word)
{
    if (!scan_literal(&word, "--"))
        return NULL;

    size_t length = strcspn(word, "=");
    for (size_t i = 0; i < table.count; i++) {
        const struct option *option = &table.options[i];
        const char *value = word + length + (word[length] == '=');

        if (strlen(option->name) == length && memcmp(option->name, word, length) == 0 &&
            (!option->prefix || scan_literal(&value, option->prefix)))
            return option;
    }
    return NULL;
}

const struct option *option_resembling(struct option_table table, const char *word)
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
    const struct option *nearest = option_resembling(table, word);

    if (nearest)
        message_add(problem, "unknown option; did you mean --%s?", nearest->name);
    else
        message_add(problem, "unknown option; --help lists them");
    return ERR_INVALID;
}

static enum error parse_patterns(struct pattern_list *list, const char *value)
{
    if (value[0] == ',' || value[strlen(value) - 1] == ',' || strstr(value, ",,"))
        return ERR_MALFORMED;
    do {
        size_t length = strcspn(value, ",");
        char **patterns = realloc(list->patterns, (list->count + 1) * sizeof(*patterns));

        if (!patterns)
            return ERR_NO_MEMORY;
        list->patterns = patterns;
        patterns[list->count] = strndup(value, length);
        if (!patterns[list->count])
            return ERR_NO_MEMORY;
        list->count++;
        value += length;
    } while (scan_literal(&value, ","));
    return OK;
}

enum error option_scan_decimal(const char **cursor, uint64_t most, uint64_t *millionths)
{
    uint64_t total;

    TRY(scan_number(cursor, &total));
    if (total > most)
        return ERR_RANGE;
    total *= MILLION;
    if ((*cursor)[0] == '.' && isdigit((uint8_t)(*cursor)[1])) {
        ++*cursor;
        for (uint64_t unit = MILLION / 10; unit && isdigit((uint8_t) * *cursor); unit /= 10)
            total += unit * (uint64_t)(*(*cursor)++ - '0');
    }
    *millionths = total;
    return OK;
}

static enum error parse_seconds(const char *value, uint64_t *result_us)
{
    uint64_t total;

    TRY(option_scan_decimal(&value, MAX_SECONDS, &total));
    if (*value || total == 0)
        return ERR_MALFORMED;
    *result_us = total;
    return OK;
}

static enum error parse_number(const struct option *option, const char *text, uint64_t *result)
{
    uint64_t number;

    TRY(scan_number(&text, &number));
    if (*text || number < option->least)
        return ERR_MALFORMED;
    if (number > option->most)
        return ERR_RANGE;
    *result = number;
    return OK;
}

static enum error parse_choice(const char *choices, const char *text, unsigned *index)
{
    for (unsigned i = 0; *choices; i++) {
        size_t length = strcspn(choices, "|");

        if (length == strlen(text) && memcmp(choices, text, length) == 0) {
            *index = i;
            return OK;
        }
        choices += length + (choices[length] == '|');
    }
    return ERR_MALFORMED;
}

static enum error parse_item(const struct option *option, const char *text, char *values)
{
    size_t *count = (size_t *)(values + option->count_offset);
    char *items = values + option->offset;

    if (option->type == OPTION_ARRAY && *count == option->most)
        return ERR_TOO_LARGE;
    if (option->type == OPTION_LIST) {
        void **list = (void **)items;

        items = realloc(*list, (*count + 1) * option->item_bytes);
        if (!items)
            return ERR_NO_MEMORY;
        *list = items;
    }
    TRY(option->parse(text, items + *count * option->item_bytes));
    ++*count;
    return OK;
}

static enum error store_value(const struct option *option, const char *text, char *values)
{
    void *value = values + option->offset;
    unsigned index;

    switch (option->type) {
    case OPTION_FLAG:
        *(bool *)value = true;
        return OK;
    case OPTION_TEXT:
        *(const char **)value = text;
        return OK;
    case OPTION_NUMBER:
        return parse_number(option, text, value);
    case OPTION_SECONDS:
        return parse_seconds(text, value);
    case OPTION_SWITCH:
        TRY(parse_choice(option->choices, text, &index));
        *(bool *)value = index;
        return OK;
    case OPTION_CHOICE:
        return parse_choice(option->choices, text, value);
    case OPTION_PATTERNS:
        return parse_patterns(value, text);
    case OPTION_VALUE:
        return option->parse(text, value);
    default:
        return parse_item(option, text, values);
    }
}

static enum error parse_value(char *values, const struct option *option, const char *value,
                              struct message *problem)
{
    if (!*value) {
        message_add(problem, "needs a value after '='; expected %s", option->expected);
        return ERR_INVALID;
    }

    enum error error = store_value(option, value, values);
    if (error == OK && option->given_offset)
        *(bool *)(values + option->given_offset) = true;
    if (error == OK || error == ERR_NO_MEMORY)
        return error;
    if (error == ERR_RANGE)
        message_add(problem, "a number is out of range; ");
    if (error == ERR_ALIGNMENT)
        message_add(problem, "the address is misaligned; ");
    message_add(problem, "expected %s", option->expected);
    return ERR_INVALID;
}

/* Finds an option that has run into the value, as when a space or a quote is missing. */
static const struct option *option_within(struct option_table table, const char *value,
                                          bool is_commands)
{
    for (const char *at = value; *at; at++) {
        if (is_commands && (at == value || at[-1] == ';') &&
            strncasecmp(at + strspn(at, " \t"), "run ", 4) == 0) {
            at += strcspn(at, ";") - 1;
            continue;
        }

        const char *name = at;
        size_t dashes = spelling_skip_dashes(&name);
        size_t length = strcspn(name, "= \t");

        /* One hyphen within a word joins the parts of a name. */
        if (dashes == 0 || (dashes == 1 && *at == '-' && (at == value || at[-1] != ' ')))
            continue;
        for (size_t i = 0; i < table.count; i++) {
            if (strlen(table.options[i].name) == length &&
                strncasecmp(table.options[i].name, name, length) == 0)
                return &table.options[i];
        }
    }
    return NULL;
}

enum error option_parse_word(struct option_table table, void *values, const char *word,
                             const char *previous, struct message *problem)
{
    const struct option *option = option_named_by(table, word);

    spelling_quote(problem, word, option != NULL, previous);
    if (!option)
        return refuse_unknown(table, word, problem);
    if (spelling_hides_token(word)) {
        message_add(problem, "--token must be a word of its own");
        return ERR_INVALID;
    }

    const char *cursor = word + strcspn(word, "=");
    bool has_value = scan_literal(&cursor, "=");
    const struct option *swallowed =
        option_within(table, cursor, option->properties & OPTION_COMMANDS);

    if (swallowed) {
        message_add(problem, "--%s must be a word of its own", swallowed->name);
        return ERR_INVALID;
    }
    if (option->type != OPTION_FLAG)
        return parse_value(values, option, !has_value && option->implied ? option->implied : cursor,
                           problem);
    if (has_value) {
        message_add(problem, "--%s takes no value", option->name);
        return ERR_INVALID;
    }
    return store_value(option, "", values);
}

void option_free(const struct option *option, void *values)
{
    void *value = (char *)values + option->offset;

    if (option->type == OPTION_PATTERNS) {
        struct pattern_list *list = value;

        for (size_t i = 0; i < list->count; i++)
            free(list->patterns[i]);
        free(list->patterns);
    } else if (option->type == OPTION_LIST) {
        /* Two options may share a list. */
        free(*(void **)value);
        *(void **)value = NULL;
    }
}
