/* Which request does what, and who may ask. */
#pragma once

#include "boot/serve/json.h"
#include "boot/serve/site.h"
#include "drivers/wc/transfer.h"

/* What a route keeps in its exchange. */
union __attribute__((may_alias)) route_state {
    struct json json;
    struct transfer transfer;
    struct {
        struct stats_source *source;
        uint64_t counters;
    } stats;
    struct {
        size_t number;
        size_t position; /* in the log */
        size_t end;
    } run;
};

_Static_assert(sizeof(union route_state) <= HTTP_ROUTE_WORDS * sizeof(uint64_t), "it fits");
_Static_assert(JSON_PIECE_BYTES <= HTTP_BUFFER_BYTES, "a piece fits the buffer");

static inline union route_state *state_of(struct http_exchange *exchange)
{
    return (union route_state *)exchange->route_state;
}

static inline const struct http_site *site_of(const struct http_exchange *exchange)
{
    return (const struct http_site *)exchange->service;
}

/* The only way in: it checks the token of every POST before any route sees it. */
http_route http_dispatch;

/* For http_dispatch() alone. */
http_route route_stats_list, route_stats, route_window_read, route_window_write;
http_route route_log, route_results, route_run, route_finish;

/* Whether a transfer has begun and not ended. */
bool route_window_is_busy(const struct http_site *site);
