#include "tests/harness/ktap.h"

#include <inttypes.h>

#include "drivers/console/log.h"

static struct tally {
    uint64_t planned;
    uint64_t reported;
    uint64_t counts[OUTCOME_COUNT];
} tally;

void ktap_begin(uint64_t planned)
{
    tally = (struct tally){.planned = planned};
    log_line("KTAP version 1");
    log_line("1..%" PRIu64, planned);
}

void ktap_result(const char *name, enum outcome outcome, const char *reason)
{
    bool skipped = outcome == OUTCOME_SKIP;

    tally.counts[outcome]++;
    log_line("%s %" PRIu64 " %s%s%s", outcome == OUTCOME_FAIL ? "not ok" : "ok", ++tally.reported,
             name, skipped ? " # SKIP " : "", skipped ? reason : "");
}

static void end_line(const char *verdict)
{
    log_line("# PLUMB END verdict=%s pass=%" PRIu64 " fail=%" PRIu64 " skip=%" PRIu64, verdict,
             tally.counts[OUTCOME_PASS], tally.counts[OUTCOME_FAIL], tally.counts[OUTCOME_SKIP]);
}

bool ktap_end(void)
{
    bool passed = !tally.counts[OUTCOME_FAIL] && tally.reported == tally.planned;

    end_line(passed ? "pass" : "fail");
    return passed;
}

void ktap_usage_error(const char *problem)
{
    tally = (struct tally){0};
    log_line("plumb: %s", problem);
    end_line("usage");
}
