/* /stats and what lies below it. */
#include <stdio.h>
#include <string.h>

#include "boot/serve/routes.h"

#define PREFIX "/stats/"
#define RESET_ALL "reset_all"

static size_t list_source(struct http_exchange *exchange, const struct stats_source *source)
{
    return (size_t)snprintf(exchange->buffer, sizeof(exchange->buffer),
                            PREFIX "%s/io\n" PREFIX "%s/completions\n", source->name, source->name);
}

/* New sources go at the end, so the stated length cuts them off cleanly. */
static void list_next(struct http_exchange *exchange)
{
    exchange->piece = exchange->buffer;
    exchange->piece_bytes = list_source(exchange, state_of(exchange)->stats.source);
    state_of(exchange)->stats.source = state_of(exchange)->stats.source->next;
}

void route_stats_list(struct http_exchange *exchange, const struct http_request *request)
{
    size_t bytes = 0;

    (void)request;
    for (const struct stats_source *source = stats_first(); source; source = source->next)
        bytes += list_source(exchange, source);
    http_reply(exchange, HTTP_OK, PREFIX RESET_ALL);
    exchange->length += bytes;
    state_of(exchange)->stats.source = stats_first();
    exchange->refill = list_next;
}

static bool find_counters(struct http_exchange *exchange, const char *path)
{
    size_t length = strcspn(path, "/");
    char name[STATS_NAME_BYTES] = "";

    if (length >= sizeof(name))
        return false;
    memcpy(name, path, length);
    state_of(exchange)->stats.source = stats_find(name);
    if (strcmp(path + length, "/io") == 0)
        state_of(exchange)->stats.counters = STATS_IO;
    if (strcmp(path + length, "/completions") == 0)
        state_of(exchange)->stats.counters = STATS_POLLING;
    return state_of(exchange)->stats.source && state_of(exchange)->stats.counters;
}

static void reset(struct http_exchange *exchange)
{
    const char *body = exchange->buffer;

    if (exchange->buffered > 2 || body[0] != '1' || (exchange->buffered == 2 && body[1] != '\n')) {
        http_reply(exchange, HTTP_BAD_REQUEST, "only a body of 1 resets");
        return;
    }
    if (state_of(exchange)->stats.source)
        stats_reset(state_of(exchange)->stats.source, state_of(exchange)->stats.counters);
    else
        stats_reset_all();
    http_reply(exchange, HTTP_OK, "reset");
}

void route_stats(struct http_exchange *exchange, const struct http_request *request)
{
    const char *path = request->path + strlen(PREFIX);
    bool all = strcmp(path, RESET_ALL) == 0;

    if (!all && !find_counters(exchange, path)) {
        http_reply(exchange, HTTP_NOT_FOUND, "no such statistic; /stats lists them");
    } else if (request->method == HTTP_POST) {
        http_collect_body(exchange, request, reset);
    } else if (all) {
        http_reply(exchange, HTTP_OK, "POST 1 here to reset every statistic");
    } else {
        struct stats_values values = stats_read(state_of(exchange)->stats.source);
        struct message line = state_of(exchange)->stats.counters == STATS_IO
                                  ? stats_format_io(values)
                                  : stats_format_polling(values);

        http_reply(exchange, HTTP_OK, "%s", line.text);
    }
}
