/* --expect=machine. */
#include "arch/cpu.h"
#include "tests/harness/test.h"

static bool has_expectations(const struct test_request *request)
{
    return request->options->machine_expectation_count > 0;
}

TEST(machine_expect, "machine.expect", .is_needed = has_expectations)
{
    const struct run_options *options = test_options();

    if (!options->machine_expectation_count)
        test_skip("nothing was stated with --expect=machine");
    for (size_t i = 0; i < options->machine_expectation_count; i++) {
        struct message unmet = machine_expectation_check(&options->machine_expectations[i],
                                                         test_platform(), cpu_count);

        test_check(NULL, 0, !unmet.text[0], "%s", unmet.text);
    }
}
