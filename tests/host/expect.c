#include "tests/host/expect.h"

#include "drivers/console/log.h"
#include "tests/harness/results.h"

/* The last byte is not the log's, so the text always has a terminator. */
static char log_buffer[64 * KIB + 1];

void expect_fresh_log(void)
{
    static _Alignas(struct record) char records[256 * KIB];

    log_init(log_buffer, sizeof(log_buffer) - 1);
    results_init(records, sizeof(records));
}

const char *expect_log(void)
{
    return log_buffer;
}

uint64_t expect_random(uint64_t *seed)
{
    *seed ^= *seed << 13;
    *seed ^= *seed >> 7;
    *seed ^= *seed << 17;
    return *seed;
}
