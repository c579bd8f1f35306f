#include "arch/lib/glob.h"

#include <string.h>

bool glob_matches(const char *pattern, const char *text)
{
    const char *after_star = NULL;
    const char *retry = NULL;

    /* Only the last star ever has to take more, so there is no recursion. */
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*pattern == '?' || *pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}
