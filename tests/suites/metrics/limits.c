/* --min and --max. */
#include "tests/harness/limits.h"
#include "tests/harness/test.h"

static bool has_limits(const struct test_request *request)
{
    return request->options->limit_count > 0;
}

TEST(metrics_limits, "metrics.limits", .is_needed = has_limits, .runs_last = true)
{
    if (!test_options()->limit_count)
        test_skip("nothing was stated with --min or --max");
    for (size_t i = 0; i < test_options()->limit_count; i++) {
        struct message breach = limits_take_breach(i);

        test_check(NULL, 0, !breach.text[0], "%s", breach.text);
    }
}
