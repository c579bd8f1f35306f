/*
 * One request and its reply, between the connection that carries them and the route that acts.
 * Bodies pass in pieces both ways, so nothing is allocated whatever their size.
 */
#pragma once

#include "arch/lib/message.h"
#include "drivers/http/request.h"

/* Of any request's body but a window's data. */
#define HTTP_BODY_BYTES 2048
#define HTTP_BUFFER_BYTES 2560
#define HTTP_ROUTE_WORDS 24
#define HTTP_UNKNOWN_LENGTH UINT64_MAX

struct http_exchange;
typedef void http_step(struct http_exchange *exchange);

/* Either replies, or sets the exchange up to take the body. The request need not outlast this. */
typedef void http_route(struct http_exchange *exchange, const struct http_request *request);

/* What answers requests. Its owner embeds it in a larger structure. */
struct http_service {
    http_route *dispatch;
};

struct http_exchange {
    struct http_service *service;

    /*
     * A route that accepts a request sets `respond`, which is called after the whole body. That
     * collects in `buffer`, unless there is a `consume`. Without `respond` the body is not read.
     */
    void (*consume)(struct http_exchange *exchange, const char *data, size_t bytes);
    http_step *respond;
    http_step *abandon; /* if set, called when the connection ends before the reply does */

    enum http_status status;
    const char *type;
    const char *header; /* one more line of the reply's head, or NULL */
    uint64_t length;
    /* The unsent part of the reply's current piece. */
    const char *piece;
    size_t piece_bytes;
    /* Sets the next piece. It may leave it empty for now, or end the reply by clearing itself. */
    http_step *refill;

    union {
        char buffer[HTTP_BUFFER_BYTES];
        struct message text;
    };
    size_t buffered;

    uint64_t route_state[HTTP_ROUTE_WORDS]; /* the route's own; it starts as zeros */
};

_Static_assert(HTTP_BODY_BYTES < HTTP_BUFFER_BYTES, "a body and its terminator fit the buffer");

/* Replies with one line of text, to which it adds the newline. */
void http_reply(struct http_exchange *exchange, enum http_status status, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* As http_parse_query(), but replies to a bad query, with the form that is expected. */
bool http_read_query(struct http_exchange *exchange, const struct http_request *request,
                     struct http_parameter *parameters, size_t count, const char *form);

/* Has the body collected for `respond`, or replies that it is too large. */
void http_collect_body(struct http_exchange *exchange, const struct http_request *request,
                       http_step *respond);
