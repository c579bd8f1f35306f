#include "tests/suites/scores.h"

#include "tests/harness/test.h"

void report_score(const char *id, struct score score)
{
    struct score_rate rate = score_rate(score);
    const struct {
        const char *name;
        uint64_t thousandths;
        const char *unit;
    } metrics[] = {
        {"hits", score.hits * 1000, "writes"}, {"attempts", score.attempts * 1000, "writes"},
        {"rate", rate.rate, "percent"},        {"low", rate.low, "percent"},
        {"high", rate.high, "percent"},
    };

    for (size_t i = 0; score.attempts && i < COUNT_OF(metrics); i++) {
        struct message full_id = {0};

        message_add(&full_id, "%s.%s", id, metrics[i].name);
        test_metric(full_id.text, metrics[i].thousandths, metrics[i].unit);
    }
}
