#include "drivers/http/connection.h"

#include <inttypes.h>
#include <string.h>

/* So that one fast client cannot keep the others waiting. */
#define STEPS_PER_TURN 32
#define US_PER_BYTE (1000000 / HTTP_LEAST_BYTES_PER_SECOND)

#define STATUS_CASE(name, code, text) \
    case name:                        \
        return text;

static const char *status_text(enum http_status status)
{
    switch (status) {
        HTTP_STATUS_LIST(STATUS_CASE)
    }
    return "";
}

static void enter(struct http_connection *connection, enum http_phase phase)
{
    connection->phase = phase;
    connection->patience_us = HTTP_PATIENCE_US;
}

static void reward(struct http_connection *connection, size_t bytes)
{
    connection->patience_us =
        min_u64(connection->patience_us + bytes * US_PER_BYTE, HTTP_PATIENCE_US);
}

static void await_request(struct http_connection *connection, struct http_service *service)
{
    connection->exchange =
        (struct http_exchange){.service = service, .status = HTTP_OK, .type = "text/plain"};
    connection->head.text[0] = '\0';
    connection->head_sent = 0;
    connection->keep_alive = connection->head_only = false;
    connection->body_left = 0;
    enter(connection, HTTP_READING_HEAD);
}

void http_open(struct http_connection *connection, struct http_stream *stream,
               struct http_service *service)
{
    connection->stream = stream;
    connection->input_bytes = 0;
    await_request(connection, service);
}

static void abandon(struct http_exchange *exchange)
{
    if (exchange->abandon)
        exchange->abandon(exchange);
}

void http_close(struct http_connection *connection)
{
    abandon(&connection->exchange);
    connection->phase = HTTP_CLOSED;
}

static void start_reply(struct http_connection *connection)
{
    const struct http_exchange *exchange = &connection->exchange;
    struct message *head = &connection->head;

    /* What is left of an unread body must never be taken for the next request. */
    if (connection->body_left || exchange->length == HTTP_UNKNOWN_LENGTH)
        connection->keep_alive = false;
    message_add(head, "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nCache-Control: no-store\r\n",
                exchange->status, status_text(exchange->status), exchange->type);
    if (exchange->length != HTTP_UNKNOWN_LENGTH)
        message_add(head, "Content-Length: %" PRIu64 "\r\n", exchange->length);
    if (exchange->header)
        message_add(head, "%s\r\n", exchange->header);
    message_add(head, "%s\r\n", connection->keep_alive ? "" : "Connection: close\r\n");
    connection->reply_left = connection->head_only ? 0 : exchange->length;
    enter(connection, HTTP_REPLYING);
}

static void refuse(struct http_connection *connection, enum http_status status, const char *why)
{
    abandon(&connection->exchange);
    http_reply(&connection->exchange, status, "%s", why);
    connection->keep_alive = false;
    start_reply(connection);
}

void http_turn_away(struct http_connection *connection, unsigned limit)
{
    http_reply(&connection->exchange, HTTP_UNAVAILABLE, "all %u connections are in use", limit);
    start_reply(connection);
}

static bool receive(struct http_connection *connection)
{
    size_t bytes =
        connection->stream->read(connection->stream, connection->input + connection->input_bytes,
                                 sizeof(connection->input) - connection->input_bytes);

    connection->input_bytes += bytes;
    return bytes != 0;
}

static void discard(struct http_connection *connection, size_t bytes)
{
    connection->input_bytes -= bytes;
    memmove(connection->input, connection->input + bytes, connection->input_bytes);
}

/* Some clients put a line ending after a body. */
static void skip_blank_lines(struct http_connection *connection)
{
    size_t bytes = 0;

    while (bytes < connection->input_bytes &&
           (connection->input[bytes] == '\r' || connection->input[bytes] == '\n'))
        bytes++;
    if (bytes)
        discard(connection, bytes);
}

static void start_request(struct http_connection *connection, size_t head_bytes)
{
    struct http_request request;
    const char *why;
    enum http_status status = http_parse(connection->input, head_bytes, &request, &why);

    connection->head_only = request.method == HTTP_HEAD;
    if (status != HTTP_OK) {
        refuse(connection, status, why);
        return;
    }
    connection->keep_alive = request.keep_alive;
    connection->body_left = request.body_bytes;
    connection->exchange.service->dispatch(&connection->exchange, &request);
    discard(connection, head_bytes);
    if (!connection->exchange.respond) {
        start_reply(connection);
        return;
    }
    if (request.expects_continue)
        message_add(&connection->head, "HTTP/1.1 100 Continue\r\n\r\n");
    enter(connection, HTTP_READING_BODY);
}

/* The request stops here if the client has ended it or has run out of time. */
static bool give_up_reading(struct http_connection *connection)
{
    bool ended = connection->stream->ended;

    if (!ended && connection->patience_us)
        return false;
    if (connection->phase == HTTP_READING_HEAD && !connection->input_bytes)
        http_close(connection);
    else if (ended)
        refuse(connection, HTTP_BAD_REQUEST, "the request stops short");
    else
        refuse(connection, HTTP_TIMEOUT, "the request came too slowly");
    return true;
}

static bool read_head(struct http_connection *connection)
{
    bool received = receive(connection);

    skip_blank_lines(connection);

    size_t head_bytes = http_head_bytes(connection->input, connection->input_bytes);
    if (head_bytes)
        start_request(connection, head_bytes);
    else if (connection->input_bytes == sizeof(connection->input))
        refuse(connection, HTTP_HEAD_TOO_LARGE, "the head may have 4096 bytes");
    else if (!received || !connection->patience_us)
        return give_up_reading(connection);
    return true;
}

_Static_assert(HTTP_HEAD_BYTES == 4096, "the refusal above states the limit");

static bool send_head(struct http_connection *connection)
{
    const char *rest = connection->head.text + connection->head_sent;
    size_t bytes = *rest ? connection->stream->write(connection->stream, rest, strlen(rest)) : 0;

    connection->head_sent += bytes;
    return bytes != 0;
}

static bool read_body(struct http_connection *connection)
{
    struct http_exchange *exchange = &connection->exchange;

    if (send_head(connection))
        return true;
    if (connection->body_left) {
        if (!connection->patience_us || (!receive(connection) && !connection->input_bytes))
            return give_up_reading(connection);

        size_t bytes = min_u64(connection->input_bytes, connection->body_left);
        if (exchange->consume) {
            exchange->consume(exchange, connection->input, bytes);
        } else {
            memcpy(exchange->buffer + exchange->buffered, connection->input, bytes);
            exchange->buffered += bytes;
        }
        discard(connection, bytes);
        connection->body_left -= bytes;
        reward(connection, bytes);
    }
    if (exchange->respond && connection->body_left)
        return true;
    if (exchange->respond)
        exchange->respond(exchange);
    start_reply(connection);
    return true;
}

static bool send_piece(struct http_connection *connection)
{
    struct http_exchange *exchange = &connection->exchange;
    size_t bytes =
        connection->stream->write(connection->stream, exchange->piece, exchange->piece_bytes);

    exchange->piece += bytes;
    exchange->piece_bytes -= bytes;
    connection->reply_left -= bytes;
    reward(connection, bytes);
    return bytes != 0;
}

static bool reply(struct http_connection *connection)
{
    struct http_exchange *exchange = &connection->exchange;

    if (!connection->patience_us) {
        http_close(connection);
        return true;
    }
    if (connection->head.text[connection->head_sent])
        return send_head(connection);
    if (connection->reply_left && exchange->piece_bytes)
        return send_piece(connection);
    if (connection->reply_left && exchange->refill) {
        exchange->refill(exchange);
        if (exchange->piece_bytes || !exchange->refill)
            return true;
        /* It is the client that waits. */
        connection->patience_us = HTTP_PATIENCE_US;
        return false;
    }
    if (connection->reply_left || !connection->keep_alive)
        http_close(connection);
    else
        await_request(connection, exchange->service);
    return true;
}

static bool step(struct http_connection *connection)
{
    switch (connection->phase) {
    case HTTP_READING_HEAD:
        return read_head(connection);
    case HTTP_READING_BODY:
        return read_body(connection);
    case HTTP_REPLYING:
        return reply(connection);
    default:
        return false;
    }
}

bool http_advance(struct http_connection *connection, uint64_t elapsed_us)
{
    unsigned steps = 0;

    connection->patience_us -= min_u64(elapsed_us, connection->patience_us);
    while (steps < STEPS_PER_TURN && step(connection))
        steps++;
    return steps != 0;
}
