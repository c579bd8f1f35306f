/* cmocka, and assertions about text and about the log. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

/* A case, with cmocka's unused state out of sight. */
#define CASE(name) static void name(void **state __attribute__((unused)))

#define assert_contains(text, part)                                  \
    do {                                                             \
        const char *whole_text = (text);                             \
        if (!strstr(whole_text, part))                               \
            fail_msg("expected \"%s\" in \"%s\"", part, whole_text); \
    } while (0)

/* Starts an empty log. */
void expect_fresh_log(void);

/* All of that log so far, as one string. */
const char *expect_log(void);

/* The next of a repeatable series, for a seed that is not zero. */
uint64_t expect_random(uint64_t *seed);
