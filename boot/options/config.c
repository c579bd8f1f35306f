#include "boot/options/config.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "arch/lib/scan.h"
#include "boot/options/spelling.h"
#include "drivers/efi/ucs2.h"

#define UTF8_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define DOS_END_OF_FILE '\x1a'

static enum error refuse(struct message *problem, const char *reason)
{
    message_add(problem, "%s", reason);
    return ERR_INVALID;
}

/* Without a mark, UCS-2 shows by the zero in each ASCII character. */
static char *decode(const uint8_t *file, size_t bytes, bool *is_whole)
{
    bool little = bytes >= 2 && ((file[0] == 0xff && file[1] == 0xfe) || (file[0] && !file[1]));
    bool big = bytes >= 2 && ((file[0] == 0xfe && file[1] == 0xff) || (!file[0] && file[1]));
    uint8_t *copy = calloc(bytes + 2, 1);
    size_t length;

    if (!copy)
        return NULL;
    for (size_t i = 0; i < bytes; i++)
        copy[i ^ big] = file[i];
    length = little || big ? 2 * ucs2_length(copy, bytes / 2) : strlen((char *)copy);

    /* Zeros may pad the end, but none may hide text behind it. */
    *is_whole = true;
    for (size_t i = length; i < bytes; i++)
        *is_whole &= file[i] == 0;
    if (!little && !big)
        return (char *)copy;

    char *text = ucs2_to_utf8(copy, length / 2);
    free(copy);
    return text;
}

/* Files that were joined have marks in the middle, and pasted text has no-break spaces. */
static void blank_out(char *text, const char *sequence)
{
    size_t length = strlen(sequence);
    char *to = text;

    while (*text) {
        bool found = strncmp(text, sequence, length) == 0;

        *to++ = found ? ' ' : *text;
        text += found ? length : 1;
    }
    *to = '\0';
}

static char *skip_spaces(char *text)
{
    return text + strspn(text, " \t");
}

static void trim_end(char *text)
{
    size_t length = strlen(text);

    while (length > 0 && isspace((uint8_t)text[length - 1]))
        text[--length] = '\0';
}

static bool is_comment(const char *text)
{
    return *text == '\0' || *text == '#' || *text == ';';
}

/* A '#' starts a comment only after a space, as a path or a token may hold one. */
static void clean_bare_value(char *value)
{
    char *to = value;

    for (const char *from = value; *from; from++) {
        if (*from == '#' && from > value && isspace((uint8_t)from[-1]))
            break;
        while (*from == ',' && to > value && isspace((uint8_t)to[-1]))
            to--;
        if (!isspace((uint8_t)*from) || to == value || to[-1] != ',')
            *to++ = *from;
    }
    *to = '\0';
    trim_end(value);
}

/* Whether a later word of an unquoted value is an option, as in "out=b.log dry-run". */
static bool holds_second_setting(const char *value)
{
    for (const char *word = strpbrk(value, " \t"); word; word = strpbrk(word, " \t")) {
        struct message option = {0};

        word += strspn(word, " \t");
        message_add(&option, "--%.*s", (int)strcspn(word, "= \t"), word);
        if ((spelling_skip_dashes(&word) && isalpha((uint8_t)*word)) ||
            option_named_by(all_options, option.text))
            return true;
    }
    return false;
}

static enum error read_value(char *text, char **value, struct message *problem)
{
    char *start = skip_spaces(text);

    if (*start != '"' && *start != '\'') {
        if (*start == '#' && start > text)
            *start = '\0';
        clean_bare_value(start);
        *value = start;
        return holds_second_setting(start)
                   ? refuse(problem,
                            "expected one key=value a line; if that is all one value, quote it")
                   : OK;
    }

    char *end = strchr(start + 1, *start);
    if (!end)
        return refuse(problem, "a quote is not closed");
    if (!is_comment(skip_spaces(end + 1)))
        return refuse(problem, "there is more after the closing quote; quote the whole value");
    *end = '\0';
    *value = start + 1;
    return OK;
}

/* *value is NULL for a bare key. No message quotes the line, which may hold a secret. */
static enum error split_line(char *line, char **key, char **value, struct message *problem)
{
    const char *start = line;

    scan_literal(&start, "--");
    *key = line + (start - line);

    char *end = *key + strcspn(*key, "= \t");
    char *rest = skip_spaces(end);

    *value = NULL;
    if (end == *key)
        return refuse(problem, "there is no key; expected key=value");
    if (*rest == '=')
        TRY(read_value(rest + 1, value, problem));
    else if (!is_comment(rest))
        return refuse(problem, "expected one key=value a line");
    *end = '\0';
    for (char *letter = *key; *letter; letter++)
        *letter = (char)tolower((uint8_t)*letter);
    return OK;
}

static bool has_key(const char *word, const char *key)
{
    return scan_literal(&word, "--") && scan_literal(&word, key) && (!*word || *word == '=');
}

static bool is_one_of(const char *value, const char *const *words)
{
    while (*words && strcasecmp(*words, value) != 0)
        words++;
    return *words != NULL;
}

static enum error add_word(struct config *config, const char *key, const char *value, unsigned line)
{
    size_t bytes = strlen(key) + (value ? strlen(value) : 0) + sizeof("--=");
    char *word = malloc(bytes);

    if (word)
        snprintf(word, bytes, "--%s%s%s", key, value ? "=" : "", value ? value : "");
    TRY(arguments_add(&config->merged, word));
    config->lines[config->line_count++] = line;
    return OK;
}

static void drop_key(struct config *config, const char *key)
{
    size_t kept = 0;

    for (size_t i = 0; i < config->line_count; i++) {
        if (has_key(config->merged.words[i], key)) {
            free(config->merged.words[i]);
            continue;
        }
        config->merged.words[kept] = config->merged.words[i];
        config->lines[kept++] = config->lines[i];
    }
    config->merged.count = config->line_count = kept;
}

static enum error add_line(struct config *config, char *text, unsigned line,
                           const struct arguments *arguments, struct message *problem)
{
    static const char *const yes[] = {"yes", "true", "on", "1", NULL};
    static const char *const no[] = {"no", "false", "off", "0", NULL};
    char *key;
    char *value;

    TRY(split_line(text, &key, &value, problem));
    if (strcmp(key, "config") == 0)
        return refuse(problem, "one file cannot name another");
    for (size_t i = 0; i < arguments->count; i++) {
        if (has_key(arguments->words[i], key))
            return OK;
    }
    if (!value || !options_is_flag(key))
        return add_word(config, key, value, line);
    if (is_one_of(value, yes))
        return add_word(config, key, NULL, line);
    if (!is_one_of(value, no)) {
        message_add(problem, "%s: expected yes or no", key);
        return ERR_INVALID;
    }
    drop_key(config, key);
    return OK;
}

static enum error add_lines(struct config *config, char *text, const struct arguments *arguments,
                            struct message *problem, unsigned *bad_line)
{
    enum error first = OK;
    size_t settings = 0;

    for (unsigned line = 1; *text && settings <= ARGUMENTS_MAX_WORDS; line++) {
        char *start = skip_spaces(text);
        char *end = start + strcspn(start, "\r\n");
        struct message message = {0};

        text = end + (end[0] != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';

        if (is_comment(start))
            continue;

        bool excess = ++settings > ARGUMENTS_MAX_WORDS;
        enum error error = excess ? refuse(&message, "the file has more than 4096 settings")
                                  : add_line(config, start, line, arguments, &message);
        if (error == ERR_NO_MEMORY)
            return error;
        if (error != OK && first == OK) {
            first = error;
            *problem = message;
            *bad_line = line;
        }
    }
    return first;
}

static enum error add_file(struct config *config, const void *file, size_t bytes,
                           const struct arguments *arguments, struct message *problem,
                           unsigned *line)
{
    bool is_whole;

    if (bytes > CONFIG_MAX_BYTES)
        return refuse(problem, "it is larger than 64 KiB");

    char *text = decode(file, bytes, &is_whole);
    enum error error = ERR_NO_MEMORY;

    config->lines = calloc(ARGUMENTS_MAX_WORDS, sizeof(*config->lines));
    if (text && config->lines && !is_whole) {
        error = refuse(problem, "it is not ASCII, UTF-8 or UCS-2 text");
    } else if (text && config->lines) {
        char *last = text + strlen(text);

        if (last > text && last[-1] == DOS_END_OF_FILE)
            last[-1] = '\0';
        blank_out(text, UTF8_MARK);
        blank_out(text, NO_BREAK_SPACE);
        error = add_lines(config, text, arguments, problem, line);
    }
    free(text);
    return error;
}

enum error config_merge(struct config *config, const void *file, size_t bytes,
                        const struct arguments *arguments, struct message *problem, unsigned *line)
{
    *config = (struct config){0};
    *problem = (struct message){0};
    *line = 0;

    enum error error = add_file(config, file, bytes, arguments, problem, line);
    for (size_t i = 0; i < arguments->count && error != ERR_NO_MEMORY; i++)
        TRY(arguments_add(&config->merged, strdup(arguments->words[i])));
    return error;
}

void config_free(struct config *config)
{
    arguments_free(&config->merged);
    free(config->lines);
    *config = (struct config){0};
}
