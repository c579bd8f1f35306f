#include "boot/options/spelling.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "arch/lib/scan.h"

#define TOKEN "token"
#define TOKEN_LENGTH (sizeof(TOKEN) - 1)
#define NOT_THERE SIZE_MAX

size_t spelling_distance(const char *typed, size_t typed_length, const char *name)
{
    size_t name_length = strlen(name);
    uint8_t cost[SPELLING_NAME_BYTES + 1][SPELLING_NAME_BYTES + 1];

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

size_t spelling_skip_dashes(const char **cursor)
{
    /* U+2010 to U+2015, the minus sign and the fullwidth hyphen. */
    static const char *const dashes[] = {"-",      "\u2010", "\u2011", "\u2012", "\u2013",
                                         "\u2014", "\u2015", "\u2212", "\uff0d"};
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(dashes);) {
        bool found = scan_literal(cursor, dashes[i]);

        count += found;
        i = found ? 0 : i + 1;
    }
    return count;
}

void spelling_hide(struct message *text, const char *secret)
{
    size_t length = strlen(secret);

    for (char *at = text->text; length && (at = strstr(at, secret)); at += length)
        memset(at, '*', length);
}

static size_t end_of(const char *word, const char *part)
{
    for (size_t i = 0; word[i]; i++) {
        if (strncasecmp(word + i, part, strlen(part)) == 0)
            return i + strlen(part);
    }
    return NOT_THERE;
}

/* Where the token's name ends in the word: anywhere if it is spelt right, else at the start. */
static size_t end_of_token_name(const char *word)
{
    size_t end = end_of(word, TOKEN);
    size_t start = 0;

    while (word[start] && !isalnum((uint8_t)word[start]))
        start++;
    for (size_t length = TOKEN_LENGTH - 1; length <= TOKEN_LENGTH + 1; length++) {
        if (end == NOT_THERE && length <= strlen(word + start) &&
            spelling_distance(word + start, length, TOKEN) <= 1)
            end = start + length;
    }
    return end;
}

bool spelling_hides_token(const char *word)
{
    return *word && end_of(word + 1, "--" TOKEN) != NOT_THERE;
}

void spelling_quote(struct message *problem, const char *word, bool known, const char *previous)
{
    size_t shown = end_of_token_name(word);
    struct message part = {0};

    if (!known && previous && end_of_token_name(previous) != NOT_THERE) {
        message_start(problem, "", "the word after --" TOKEN);
        return;
    }
    if (!known)
        shown = min_u64(shown, strcspn(word, "=: "));
    if (shown >= strlen(word)) {
        message_start(problem, "", *word ? word : "\"\"");
        return;
    }
    message_add(&part, "%.*s...", (int)(shown + (word[shown] == '=')), word);
    message_start(problem, "", part.text);
}
