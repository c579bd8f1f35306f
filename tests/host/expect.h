/* cmocka, and assertions about text and about the log. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

/* Defines a case and registers it; the body follows. Cases run in the order of the file. */
#define CASE(name)                                                 \
    static void name(void **state);                                \
    __attribute__((constructor)) static void name##_register(void) \
    {                                                              \
        case_register(#name, name);                                \
    }                                                              \
    static void name(void **state __attribute__((unused)))

/* What surrounds a program's cases. Each part is optional. */
struct fixture {
    CMFixtureFunction setup; /* before each case */
    CMFixtureFunction teardown;
    CMFixtureFunction group_setup; /* before the first case */
    CMFixtureFunction group_teardown;
    /* The cases run once for each name that this returns, until it returns NULL. */
    const char *(*next_group)(void);
};

/* At most once in a program, such as FIXTURE(.setup = start). */
#define FIXTURE(...) struct fixture fixture = {__VA_ARGS__}

void case_register(const char *name, CMUnitTestFunction function);

/* Runs the registered cases, and returns an exit status. A program without a main() does this. */
int cases_run(void);

#define assert_contains(text, part)                                  \
    do {                                                             \
        const char *whole_text = (text);                             \
        if (!strstr(whole_text, part))                               \
            fail_msg("expected \"%s\" in \"%s\"", part, whole_text); \
    } while (0)

/* Starts an empty log, and an empty store of results. */
void expect_fresh_log(void);

/* All of that log so far, as one string. */
const char *expect_log(void);

/* The next of a repeatable series, for a seed that is not zero. */
uint64_t expect_random(uint64_t *seed);
