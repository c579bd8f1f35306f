/* Which request does what, and who may ask. */
#pragma once

#include "drivers/http/exchange.h"

/* Either replies, or sets the exchange up to take the body. The request need not outlast this. */
typedef void http_route(struct http_exchange *exchange, const struct http_request *request);

/* The only way in: it checks the token of every POST before any route sees it. */
http_route http_dispatch;

/* For it alone. */
http_route route_stats_list, route_stats, route_window_read, route_window_write;
http_route route_log, route_results, route_run, route_finish;

/* Whether a transfer has begun and not ended. */
bool route_window_is_busy(const struct http_site *site);
