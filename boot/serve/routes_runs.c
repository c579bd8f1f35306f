/* /log, /results.json, /run and /finish. Runs are numbered from 1. */
#include <string.h>

#include "boot/serve/routes.h"
#include "drivers/console/log.h"

static bool is_running(const struct http_site *site, size_t number)
{
    return site->running && number == site->run_count;
}

static size_t end_of_run(const struct http_site *site, size_t number)
{
    return number < site->run_count ? site->runs[number].log_start : log_end();
}

/* A copy, as the log may reuse the place. What it has dropped becomes a line that says so. */
static void take_log_piece(struct http_exchange *exchange, size_t end)
{
    size_t *position = &state_of(exchange)->run.position;
    size_t oldest = min_u64(log_start(), end);
    size_t bytes;

    exchange->piece = exchange->buffer;
    if (*position < oldest) {
        exchange->piece_bytes = log_format_gap(exchange->buffer, oldest - *position);
        *position = oldest;
        return;
    }

    const char *text = log_read(*position, end, &bytes);

    exchange->piece_bytes = min_u64(bytes, HTTP_BUFFER_BYTES);
    /* Whole lines, so that a gap starts on a line of its own. */
    while (exchange->piece_bytes && text[exchange->piece_bytes - 1] != '\n')
        exchange->piece_bytes--;
    memcpy(exchange->buffer, text, exchange->piece_bytes);
    *position += exchange->piece_bytes;
}

/* Leaves the number alone if the query has none. */
static bool choose_run(struct http_exchange *exchange, const struct http_request *request,
                       size_t *number)
{
    struct http_parameter run = {.name = "run"};
    size_t count = site_of(exchange)->run_count;

    if (!http_read_query(exchange, request, &run, 1, "?run=N or no query"))
        return false;
    if (run.given && (run.value < 1 || run.value > count)) {
        http_reply(exchange, HTTP_NOT_FOUND, "the runs are 1 to %zu", count);
        return false;
    }
    if (run.given)
        *number = run.value;
    return true;
}

/* The head has promised a length, so a client that the log overtakes gets a short reply. */
static void next_of_log(struct http_exchange *exchange)
{
    if (state_of(exchange)->run.position < log_start())
        exchange->refill = NULL;
    else
        take_log_piece(exchange, state_of(exchange)->run.end);
}

void route_log(struct http_exchange *exchange, const struct http_request *request)
{
    const struct http_site *site = site_of(exchange);
    size_t number = 0;

    if (!choose_run(exchange, request, &number))
        return;

    size_t end = number ? end_of_run(site, number) : log_end();

    state_of(exchange)->run.position = number ? site->runs[number - 1].log_start : 0;
    state_of(exchange)->run.end = end;
    take_log_piece(exchange, end);
    exchange->length = exchange->piece_bytes + end - state_of(exchange)->run.position;
    exchange->refill = next_of_log;
}

static void next_results(struct http_exchange *exchange)
{
    exchange->piece = exchange->buffer;
    exchange->piece_bytes = json_next(&state_of(exchange)->json, exchange->buffer);
}

void route_results(struct http_exchange *exchange, const struct http_request *request)
{
    const struct http_site *site = site_of(exchange);
    size_t number = site->run_count;

    if (!choose_run(exchange, request, &number))
        return;

    struct json json = json_start(site->runs[number - 1].results, number, is_running(site, number));

    state_of(exchange)->json = json;
    exchange->type = "application/json";
    exchange->refill = next_results;
    for (size_t bytes; (bytes = json_next(&json, exchange->buffer));)
        exchange->length += bytes;
}

static bool obey(struct http_exchange *exchange, http_command *command)
{
    const struct http_site *site = site_of(exchange);
    struct message answer = {0};
    enum http_status status = HTTP_CONFLICT;

    if (site->running) {
        message_add(&answer, "a run is in progress");
    } else if (route_window_is_busy(site)) {
        message_add(&answer, "a transfer of the window is in progress");
    } else if (strlen(exchange->buffer) != exchange->buffered) {
        status = HTTP_BAD_REQUEST;
        message_add(&answer, "the body is not text");
    } else {
        /* A usage error quotes the body, which may hold the token by mistake. */
        bool holds_token = strstr(exchange->buffer, site->token) != NULL;

        status = command(exchange->buffer, &answer);
        if (status != HTTP_OK && holds_token)
            answer =
                (struct message){"refused; the reason is withheld, as the body holds the token"};
    }
    http_reply(exchange, status, "%s", answer.text);
    return status == HTTP_OK;
}

static void follow_run(struct http_exchange *exchange)
{
    size_t number = state_of(exchange)->run.number;

    take_log_piece(exchange, end_of_run(site_of(exchange), number));
    if (!exchange->piece_bytes && !is_running(site_of(exchange), number))
        exchange->refill = NULL;
}

static void start_run(struct http_exchange *exchange)
{
    if (!obey(exchange, site_of(exchange)->run))
        return;
    state_of(exchange)->run.number = site_of(exchange)->run_count;
    state_of(exchange)->run.position = log_end();
    exchange->length = HTTP_UNKNOWN_LENGTH;
    exchange->piece_bytes = 0;
    exchange->refill = follow_run;
}

void route_run(struct http_exchange *exchange, const struct http_request *request)
{
    http_collect_body(exchange, request, start_run);
}

static void start_finish(struct http_exchange *exchange)
{
    obey(exchange, site_of(exchange)->finish);
}

void route_finish(struct http_exchange *exchange, const struct http_request *request)
{
    http_collect_body(exchange, request, start_finish);
}
