/* /window/read and /window/write. A transfer is in flight while `abandon` is set. */
#include <inttypes.h>

#include "boot/serve/routes.h"
#include "drivers/console/log.h"

#define READ_PIECE_BYTES 2048

_Static_assert(READ_PIECE_BYTES <= HTTP_BUFFER_BYTES, "a piece fits the buffer");

struct move {
    struct http_exchange *exchange;
    const char *data; /* NULL for a read */
    size_t bytes;
};

static struct stats_shard *shard_of(const struct http_exchange *exchange)
{
    return stats_local(site_of(exchange)->window.stats);
}

bool route_window_is_busy(const struct http_site *site)
{
    return stats_read(site->window.stats).in_flight != 0;
}

static void drop(struct http_exchange *exchange)
{
    stats_drop(shard_of(exchange));
    exchange->abandon = NULL;
}

static void complete_if_done(struct http_exchange *exchange)
{
    if (state_of(exchange)->transfer.remaining)
        return;
    stats_end(shard_of(exchange));
    exchange->abandon = NULL;
}

static bool begin(struct http_exchange *exchange, enum stats_direction direction, uint64_t offset,
                  uint64_t bytes)
{
    const struct http_site *site = site_of(exchange);
    uint64_t first = site->window_offset;

    if (site->running || site->why_no_window) {
        http_reply(exchange, HTTP_CONFLICT, "%s",
                   site->running ? "a run is in progress" : site->why_no_window);
        return false;
    }
    if (offset < first ||
        transfer_start(&state_of(exchange)->transfer, &site->window, offset - first, bytes) != OK) {
        http_reply(exchange, HTTP_OUT_OF_RANGE,
                   "the window is the %" PRIu64 " bytes from offset %" PRIu64,
                   site->window.range.bytes, first);
        return false;
    }
    if (site->dry_run) {
        http_reply(exchange, HTTP_CONFLICT, "this is a dry run, which leaves the window alone");
        return false;
    }
    stats_begin(shard_of(exchange), direction, bytes);
    exchange->abandon = drop;
    complete_if_done(exchange);
    return true;
}

static void copy(void *argument)
{
    const struct move *move = argument;
    struct http_exchange *exchange = move->exchange;

    if (move->data)
        transfer_write(&state_of(exchange)->transfer, move->data, move->bytes);
    else
        transfer_read(&state_of(exchange)->transfer, exchange->buffer, move->bytes);
}

static enum error advance(struct http_exchange *exchange, const char *data, size_t bytes)
{
    enum error error = site_of(exchange)->guard(copy, &(struct move){exchange, data, bytes});

    stats_poll(shard_of(exchange));
    if (error == OK)
        complete_if_done(exchange);
    else
        drop(exchange);
    return error;
}

static void report_fault(struct http_exchange *exchange, enum error error)
{
    http_reply(exchange, HTTP_DEVICE_FAILED, "the window does not answer: %s", error_text(error));
}

static enum error read_piece(struct http_exchange *exchange)
{
    const struct transfer *transfer = &state_of(exchange)->transfer;
    /* Pieces end on a block, so that only the transfer's own ends need narrow reads. */
    size_t bytes =
        min_u64(transfer->remaining, READ_PIECE_BYTES - transfer->offset % STORE_BLOCK_BYTES);

    TRY(advance(exchange, NULL, bytes));
    exchange->piece = exchange->buffer;
    exchange->piece_bytes = bytes;
    return OK;
}

/* The head has gone by now, so only a short reply can tell the client. */
static void read_more(struct http_exchange *exchange)
{
    enum error error = read_piece(exchange);

    if (error != OK) {
        log_note("serve: a read of the window stops short: %s", error_text(error));
        exchange->refill = NULL;
    }
}

void route_window_read(struct http_exchange *exchange, const struct http_request *request)
{
    static const char form[] = "?offset=N&length=N";
    struct http_parameter query[] = {{.name = "offset"}, {.name = "length"}};

    if (!http_read_query(exchange, request, query, COUNT_OF(query), form))
        return;
    if (!query[0].given || !query[1].given || request->body_bytes) {
        http_reply(exchange, HTTP_BAD_REQUEST, "expected %s, and no body", form);
        return;
    }
    if (!begin(exchange, STATS_READ, query[0].value, query[1].value))
        return;
    exchange->type = "application/octet-stream";
    exchange->length = query[1].value;
    exchange->refill = read_more;

    enum error error = exchange->length ? read_piece(exchange) : OK;
    if (error != OK)
        report_fault(exchange, error);
}

static void write_piece(struct http_exchange *exchange, const char *data, size_t bytes)
{
    enum error error = advance(exchange, data, bytes);

    if (error != OK)
        report_fault(exchange, error);
}

static void confirm_write(struct http_exchange *exchange)
{
    http_reply(exchange, HTTP_OK, "written");
}

void route_window_write(struct http_exchange *exchange, const struct http_request *request)
{
    static const char form[] = "?offset=N";
    struct http_parameter offset = {.name = "offset"};

    if (!http_read_query(exchange, request, &offset, 1, form))
        return;
    if (!offset.given) {
        http_reply(exchange, HTTP_BAD_REQUEST, "expected %s", form);
    } else if (begin(exchange, STATS_WRITE, offset.value, request->body_bytes)) {
        exchange->consume = write_piece;
        exchange->respond = confirm_write;
    }
}
