/* One client's requests and replies, over any stream of bytes. It never waits or allocates. */
#pragma once

#include "drivers/http/exchange.h"

/* For a whole head, for the next request, and for a body or a reply that stands still. */
#define HTTP_PATIENCE_US UINT64_C(10000000)
/* A body or a reply that moves more slowly uses that patience up, too. */
#define HTTP_LEAST_BYTES_PER_SECOND 1000

struct http_stream {
    /* Each gives how many bytes it moved, which may be none. */
    size_t (*read)(struct http_stream *stream, char *data, size_t bytes);
    size_t (*write)(struct http_stream *stream, const char *data, size_t bytes);
    bool ended; /* nothing will follow what can be read now */
};

enum http_phase {
    HTTP_READING_HEAD,
    HTTP_READING_BODY,
    HTTP_REPLYING,
    HTTP_CLOSED,
};

struct http_connection {
    struct http_stream *stream;
    enum http_phase phase;
    uint64_t patience_us;
    bool keep_alive;
    bool head_only;
    uint64_t body_left;
    uint64_t reply_left;

    char input[HTTP_HEAD_BYTES];
    size_t input_bytes;
    struct message head; /* of the reply, sent up to head_sent */
    size_t head_sent;
    struct http_exchange exchange;
};

void http_open(struct http_connection *connection, struct http_stream *stream,
               struct http_service *service);

/* Right after opening: replies that there is no room for this client, whatever it asks. */
void http_turn_away(struct http_connection *connection, unsigned limit);

/*
 * Does a bounded share of what can be done now, and gives whether that was anything. `elapsed_us`
 * is how long the client has had since the last call. At HTTP_CLOSED the stream is to be closed.
 */
bool http_advance(struct http_connection *connection, uint64_t elapsed_us);

/* For a stream that has broken. */
void http_close(struct http_connection *connection);
