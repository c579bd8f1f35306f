/* The gate's part in counting writes: --wc-counter, and a root port that --device names. */
#pragma once

#include "drivers/gate/grant.h"

/* One --wc-counter=DEVICE/N+OFFSET[,width=4|8][,counts=writes|whole], as typed. */
struct counter_request {
    struct grant_request place;
    bool counts_whole;
};

/* A register that Plumb may read, and never writes. */
struct counter_grant {
    struct grant place;
    bool counts_whole;
};

/* As grant_parse(). */
enum error grant_parse_counter(const char *text, struct counter_request *request);

/*
 * Follows grant_resolve() and grant_resolve_devices(), with a request for each of `counters`.
 *
 * A counter goes to the BAR grants of its own function; failing those, of its device; and failing
 * those, to all. A port goes to the grants below it. A grant that holds a counter shrinks to its
 * larger side of the counter's page. ERR_DENIED, with the reason.
 */
enum error grant_resolve_counters(const struct platform *platform, const struct uart_spec *console,
                                  const struct counter_request *requests, struct grants *grants,
                                  struct message *refusal);
