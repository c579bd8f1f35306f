#include "tests/harness/quiet.h"

#include "drivers/console/log.h"

static volatile enum quietness current;

void quiet_set(enum quietness quietness)
{
    current = quietness;
    log_mute_notes(quietness != QUIET_NEVER);
}

void quiet_on_failure(void)
{
    if (current == QUIET_UNTIL_FAILURE)
        log_mute_notes(false);
}

bool quiet_is_repeat(void)
{
    return current != QUIET_NEVER;
}
