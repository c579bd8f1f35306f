#include "drivers/http/server.h"

#include <stdlib.h>
#include <string.h>

#include "arch/clock.h"
#include "drivers/http/connection.h"
#include "drivers/net/lwip.h"
#include "drivers/net/net.h"

#define LONGEST_GAP_US 100000

_Static_assert(SERVER_SLOTS > HTTP_MAX_CLIENTS, "some slots are for refusing and for closing");

struct client {
    struct http_stream stream; /* first, so that it leads to the client */
    struct tcp_pcb *pcb;       /* NULL while the slot is free */
    bool turned_away;
    bool shut; /* our side has ended */
    uint64_t closing_us;
    struct http_connection connection;

    /* A ring as large as TCP's window, so that a client which stalls holds none of lwIP's pool. */
    size_t arrived;
    size_t taken;
    char ring[TCP_WND];
};

static struct server {
    struct http_service *service;
    uint16_t port;
    struct tcp_pcb *listener;
    struct client *clients;
    uint64_t last_poll_ticks;
} server;

#define FOR_EACH_CLIENT(client)                                                                    \
    for (struct client *client = server.clients; client < server.clients + SERVER_SLOTS; client++) \
        if (client->pcb)

static void give_back_window(struct client *client, size_t bytes)
{
    client->taken += bytes;
    if (bytes)
        tcp_recved(client->pcb, (u16_t)bytes);
}

static size_t read_stream(struct http_stream *stream, char *data, size_t bytes)
{
    struct client *client = (struct client *)stream;
    size_t start = client->taken % TCP_WND;

    bytes = min_u64(min_u64(bytes, client->arrived - client->taken), TCP_WND - start);
    memcpy(data, client->ring + start, bytes);
    give_back_window(client, bytes);
    return bytes;
}

/* A connection that has broken is reported through on_error(), so a failure here means "later". */
static size_t write_stream(struct http_stream *stream, const char *data, size_t bytes)
{
    struct tcp_pcb *pcb = ((struct client *)stream)->pcb;

    bytes = min_u64(min_u64(bytes, tcp_sndbuf(pcb)), TCP_MSS);
    if (tcp_sndqueuelen(pcb) >= SERVER_SEGMENTS ||
        tcp_write(pcb, data, (u16_t)bytes, TCP_WRITE_FLAG_COPY) != ERR_OK)
        return 0;
    return bytes;
}

static void forget(struct client *client)
{
    http_close(&client->connection);
    client->pcb = NULL;
}

/* Gives what a callback for this connection must then return. */
static err_t release(struct client *client, bool orderly)
{
    struct tcp_pcb *pcb = client->pcb;

    tcp_err(pcb, NULL);
    tcp_recv(pcb, NULL);
    forget(client);
    if (orderly && tcp_close(pcb) == ERR_OK)
        return ERR_OK;
    tcp_abort(pcb);
    return ERR_ABRT;
}

static void on_error(void *argument, err_t error)
{
    /* A client may leave whenever it likes, and lwIP has freed the connection. */
    (void)error;
    forget(argument);
}

static err_t on_receive(void *argument, struct tcp_pcb *pcb, struct pbuf *data, err_t error)
{
    struct client *client = argument;

    (void)pcb;
    (void)error;
    if (!data) {
        client->stream.ended = true;
        /* With both sides ended, lwIP may free the connection without saying so. */
        return client->shut ? release(client, true) : ERR_OK;
    }
    if (data->tot_len > TCP_WND - (client->arrived - client->taken))
        return ERR_MEM;
    for (u16_t done = 0, part; done < data->tot_len; done += part, client->arrived += part) {
        size_t start = client->arrived % TCP_WND;

        part = pbuf_copy_partial(data, client->ring + start, (u16_t)(TCP_WND - start), done);
    }
    pbuf_free(data);
    return ERR_OK;
}

static unsigned count_admitted(void)
{
    unsigned count = 0;

    FOR_EACH_CLIENT(client)
    count +=
        !client->turned_away && client->connection.phase != HTTP_CLOSED && !client->stream.ended;
    return count;
}

static err_t on_accept(void *argument, struct tcp_pcb *pcb, err_t error)
{
    struct client *client = server.clients;

    (void)argument;
    while (client < server.clients + SERVER_SLOTS && client->pcb)
        client++;
    /* lwIP then resets the connection. */
    if (error != ERR_OK || client == server.clients + SERVER_SLOTS)
        return ERR_MEM;
    client->turned_away = count_admitted() >= HTTP_MAX_CLIENTS;
    client->stream = (struct http_stream){read_stream, write_stream, false};
    client->pcb = pcb;
    client->shut = false;
    client->closing_us = client->arrived = client->taken = 0;
    http_open(&client->connection, &client->stream, server.service);
    if (client->turned_away)
        http_turn_away(&client->connection, HTTP_MAX_CLIENTS);
    tcp_arg(pcb, client);
    tcp_recv(pcb, on_receive);
    tcp_err(pcb, on_error);
    tcp_nagle_disable(pcb);
    return ERR_OK;
}

/* Closing with input unread would send a reset, which can overtake the reply (RFC 9112, 9.6). */
static void linger(struct client *client, uint64_t elapsed_us)
{
    bool delivered = tcp_sndqueuelen(client->pcb) == 0;

    give_back_window(client, client->arrived - client->taken);
    client->closing_us += elapsed_us;
    if (delivered && client->stream.ended)
        release(client, true);
    else if (client->closing_us > HTTP_PATIENCE_US)
        release(client, false);
    else if (delivered && !client->shut)
        client->shut = tcp_shutdown(client->pcb, 0, 1) == ERR_OK;
}

static bool take_turn(struct client *client, uint64_t elapsed_us)
{
    struct http_connection *connection = &client->connection;

    if (!server.listener && connection->phase != HTTP_REPLYING)
        http_close(connection);

    bool moved = http_advance(connection, elapsed_us);

    /* What cannot leave now stays queued, for lwIP's timers. */
    if (moved)
        (void)tcp_output(client->pcb);
    if (connection->phase == HTTP_CLOSED)
        linger(client, elapsed_us);
    return moved;
}

/* lwIP lets no new connection replace one in TIME-WAIT, and a busy client soon reuses a port. */
static void end_time_wait(void)
{
    for (struct tcp_pcb *pcb = tcp_tw_pcbs, *next; pcb; pcb = next) {
        next = pcb->next;
        if (pcb->local_port == server.port)
            tcp_abort(pcb);
    }
}

bool http_server_poll(void)
{
    bool moved = net_poll();
    uint64_t now = clock_ticks();
    uint64_t elapsed_us = clock_ticks_to_ns(now - server.last_poll_ticks) / 1000;

    /* In steps large enough that rounding loses next to nothing. */
    if (elapsed_us < 1000)
        elapsed_us = 0;
    else
        server.last_poll_ticks = now;
    if (!net_is_open())
        return false;
    end_time_wait();
    FOR_EACH_CLIENT(client)
    moved |= take_turn(client, min_u64(elapsed_us, LONGEST_GAP_US));
    return moved;
}

static enum error listen_on(uint16_t port)
{
    struct tcp_pcb *pcb = tcp_new();

    if (!pcb)
        return ERR_NO_MEMORY;

    bool bound = tcp_bind(pcb, IP_ADDR_ANY, port) == ERR_OK;
    server.listener = bound ? tcp_listen(pcb) : NULL;
    if (!server.listener) {
        tcp_abort(pcb);
        return bound ? ERR_NO_MEMORY : ERR_BUSY;
    }
    tcp_accept(server.listener, on_accept);
    return OK;
}

enum error http_server_open(uint16_t port, struct http_service *service)
{
    server = (struct server){.service = service,
                             .port = port,
                             .clients = calloc(SERVER_SLOTS, sizeof(struct client)),
                             .last_poll_ticks = clock_ticks()};

    enum error error = server.clients ? listen_on(port) : ERR_NO_MEMORY;
    if (error != OK)
        free(server.clients);
    return error;
}

void http_server_wind_down(void)
{
    /* Closing a listener cannot fail. */
    if (server.listener)
        (void)tcp_close(server.listener);
    server.listener = NULL;
}

unsigned http_server_connections(void)
{
    unsigned count = 0;

    FOR_EACH_CLIENT(client)
    count++;
    return count;
}

void http_server_describe(struct message *text)
{
    message_add(text, "connections=%u net_bytes=%zu net_buffers=%u", http_server_connections(),
                (size_t)lwip_stats.mem.used,
                lwip_stats.memp[MEMP_PBUF_POOL]->used + lwip_stats.memp[MEMP_TCP_SEG]->used);
}

void http_server_close(void)
{
    http_server_wind_down();
    FOR_EACH_CLIENT(client)
    release(client, client->shut);
    free(server.clients);
    server = (struct server){0};
}
