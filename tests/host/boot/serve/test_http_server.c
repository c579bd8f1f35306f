/* The server on real TCP connections: its limits, and how each kind of connection ends. */
#include "drivers/http/server.h"

#include "arch/cpu.h"
#include "drivers/net/stream.h"
#include "tests/host/boot/serve/http_rig.h"
#include "tests/host/drivers/net/wire.h"

#define PORT 80
#define GET_LOG "GET /log HTTP/1.1\r\n\r\n"
#define SECOND_NS UINT64_C(1000000000)

/* Both ends come from one pool of connections, so there are too few to fill every slot. */
static struct peer {
    struct stream stream; /* first, so that it leads to the peer */
    char text[1024];
    size_t bytes;
} peers[HTTP_MAX_CLIENTS + 2];

static struct net_settings settings;

static void keep(struct stream *stream, const char *data, size_t bytes)
{
    struct peer *peer = (struct peer *)stream;

    assert_in_range(peer->bytes + bytes, 0, sizeof(peer->text) - 1);
    memcpy(peer->text + peer->bytes, data, bytes);
    peer->bytes += bytes;
}

static void poll_ms(unsigned ms)
{
    for (unsigned spent = 0; spent < ms; spent += 10) {
        host_clock_skew_ns += SECOND_NS / 100;
        for (unsigned quiet = 0; quiet < 3;)
            quiet = http_server_poll() ? 0 : quiet + 1;
    }
}

static struct peer *connect_peer(size_t index)
{
    ip_addr_t address = {lwip_htonl(settings.addressing.address)};

    stream_close(&peers[index].stream);
    peers[index] = (struct peer){0};
    stream_connect(&peers[index].stream, &address, PORT, keep);
    poll_ms(10);
    return &peers[index];
}

static void send_all(struct peer *peer, const void *data, size_t bytes)
{
    for (size_t sent = 0, turns = 0; sent < bytes; turns++) {
        assert_in_range(turns, 0, 1000);
        sent += stream_write(&peer->stream, (const char *)data + sent, bytes - sent);
        poll_ms(10);
    }
}

static void send_text(struct peer *peer, const char *text)
{
    send_all(peer, text, strlen(text));
}

static int start(void **state)
{
    (void)state;
    assert_int_equal(net_parse_addressing("10.0.0.7/24", &settings.addressing), OK);
    wire_open(&settings);
    site_start();
    assert_int_equal(http_server_open(PORT, &rig_site.site.service), OK);
    poll_ms(200);
    return 0;
}

static int stop(void **state)
{
    (void)state;
    http_server_close();
    for (size_t i = 0; i < COUNT_OF(peers); i++)
        stream_close(&peers[i].stream);
    while (tcp_active_pcbs)
        tcp_abort(tcp_active_pcbs);
    while (tcp_tw_pcbs)
        tcp_abort(tcp_tw_pcbs);
    net_close();
    return 0;
}

static void expect_nothing_held(void)
{
    struct message usage = {0};

    http_server_describe(&usage);
    assert_string_equal(usage.text, "connections=0 net_bytes=0 net_buffers=0");
}

CASE(a_connection_ends_in_order_whichever_side_ends_it)
{
    struct peer *peer = connect_peer(0);

    send_text(peer, GET_LOG);
    assert_contains(peer->text, "ok 1 first\n");
    assert_int_equal(peer->stream.state, STREAM_OPEN);
    stream_shut(&peer->stream);
    poll_ms(600);
    assert_int_equal(peer->stream.state, STREAM_ENDED);
    expect_nothing_held();

    peer = connect_peer(1);
    send_text(peer, "GET /log HTTP/1.0\r\n\r\n");
    poll_ms(600);
    assert_contains(peer->text, "ok 1 first\n");
    assert_int_equal(peer->stream.state, STREAM_ENDED);
    stream_close(&peer->stream);
    poll_ms(600);
    expect_nothing_held();
}

CASE(a_body_larger_than_the_ring_arrives_intact)
{
    static uint8_t body[2 * TCP_WND + 7];
    struct peer *peer = connect_peer(0);
    struct message head = {0};
    uint64_t seed = 3;

    for (size_t i = 0; i < sizeof(body); i++)
        body[i] = (uint8_t)expect_random(&seed);
    message_add(
        &head, "POST /window/write?offset=%d HTTP/1.1\r\n" AUTHORIZED "Content-Length: %zu\r\n\r\n",
        WINDOW_OFFSET, sizeof(body));
    send_text(peer, head.text);
    send_all(peer, body, sizeof(body));
    poll_ms(600);
    assert_contains(peer->text, "HTTP/1.1 200 ");
    assert_memory_equal(window_model.bytes, body, sizeof(body));
}

CASE(a_client_beyond_the_limit_is_told_so_until_another_leaves)
{
    for (size_t i = 0; i < HTTP_MAX_CLIENTS; i++)
        assert_string_equal(connect_peer(i)->text, "");
    assert_contains(connect_peer(HTTP_MAX_CLIENTS)->text, "HTTP/1.1 503 ");
    stream_shut(&peers[0].stream);
    poll_ms(600);

    struct peer *late = connect_peer(HTTP_MAX_CLIENTS + 1);
    send_text(late, GET_LOG);
    assert_contains(late->text, "HTTP/1.1 200 ");
}

CASE(a_silent_client_is_dropped_but_a_long_test_is_not_held_against_it)
{
    struct peer *peer = connect_peer(0);

    host_clock_skew_ns += 60 * SECOND_NS;
    poll_ms(1000);
    assert_int_equal(peer->stream.state, STREAM_OPEN);
    poll_ms(10000);
    assert_int_not_equal(peer->stream.state, STREAM_OPEN);
    poll_ms(11000);
    expect_nothing_held();
}

CASE(a_reset_frees_its_slot)
{
    struct peer *peer = connect_peer(0);

    send_text(peer, "GET /log");
    assert_int_equal(http_server_connections(), 1);
    tcp_abort(peer->stream.pcb);
    poll_ms(10);
    expect_nothing_held();
}

CASE(winding_down_takes_no_more_requests)
{
    struct peer *idle = connect_peer(0);

    http_server_wind_down();
    poll_ms(10);
    assert_int_equal(idle->stream.state, STREAM_ENDED);
    assert_int_equal(connect_peer(1)->stream.state, STREAM_BROKEN);
}

FIXTURE(.setup = start, .teardown = stop);
