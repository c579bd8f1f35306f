#include <stdlib.h>

#include "tests/host/expect.h"

__attribute__((weak)) struct fixture fixture;

static struct CMUnitTest *cases;
static size_t count;

void case_register(const char *name, CMUnitTestFunction function)
{
    cases = realloc(cases, (count + 1) * sizeof(*cases));
    if (!cases)
        abort();
    cases[count++] = (struct CMUnitTest){name, function, fixture.setup, fixture.teardown, NULL};
}

static int run_group(const char *name)
{
    return _cmocka_run_group_tests(name, cases, count, fixture.group_setup, fixture.group_teardown);
}

int cases_run(void)
{
    int failures = 0;

    if (!fixture.next_group)
        failures = run_group("tests");
    for (const char *name; fixture.next_group && (name = fixture.next_group());)
        failures += run_group(name);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
