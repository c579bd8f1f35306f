/* The stack and the reports, on a NIC that hears itself: the receivers run on the same lwIP. */
#include "drivers/net/report.h"

#include <stdio.h>
#include <stdlib.h>

#include "drivers/console/log.h"
#include "drivers/net/lwip.h"
#include "drivers/net/net.h"
#include "tests/host/drivers/net/wire.h"
#include "tests/host/expect.h"

#include <lwip/priv/tcp_priv.h>

#define STATIC "10.0.0.7/24"
#define TCP_URL "tcp://10.0.0.7:5000"
#define HTTP_URL "http://10.0.0.7:5000/up"
#define ETHERNET_IP_TCP_BYTES 54
#define MAX_CONNECTIONS 32

static struct net_settings settings;

static struct server {
    struct tcp_pcb *listener;
    struct udp_pcb *socket;
    char text[80 * KIB]; /* of the latest connection, or every datagram */
    size_t bytes;
    unsigned connections;
    size_t reset_after_bytes; /* once */
    bool deaf;
    bool never_closes;
    const char *answers[MAX_CONNECTIONS];
} server;

static bool never(void *argument)
{
    return argument;
}

static void idle_ms(uint64_t ms)
{
    assert_false(net_wait(never, NULL, ms * 1000));
}

static void keep(struct pbuf *data)
{
    assert_true(server.bytes + data->tot_len + 2 <= sizeof(server.text));
    server.bytes += pbuf_copy_partial(data, server.text + server.bytes, data->tot_len, 0);
    server.text[server.bytes] = '\0';
    pbuf_free(data);
}

static err_t on_data(void *argument, struct tcp_pcb *pcb, struct pbuf *data, err_t error)
{
    const char *answer = server.answers[server.connections - 1];

    assert_true(!argument && error == ERR_OK);
    if (!data)
        return server.never_closes ? ERR_OK : tcp_close(pcb);
    if (!server.deaf)
        tcp_recved(pcb, data->tot_len);
    keep(data);
    if (server.reset_after_bytes && server.bytes >= server.reset_after_bytes) {
        server.reset_after_bytes = 0;
        tcp_abort(pcb);
        return ERR_ABRT;
    }
    if (!answer || !strstr(server.text, "# the end\n"))
        return ERR_OK;
    assert_int_equal(tcp_write(pcb, answer, (u16_t)strlen(answer), TCP_WRITE_FLAG_COPY), ERR_OK);
    return tcp_close(pcb);
}

static err_t on_accept(void *argument, struct tcp_pcb *pcb, err_t error)
{
    assert_true(!argument && error == ERR_OK && ++server.connections <= MAX_CONNECTIONS);
    server.bytes = 0;
    tcp_recv(pcb, on_data);
    return ERR_OK;
}

static void listen_on_5000(void)
{
    struct tcp_pcb *pcb = tcp_new();

    /* Earlier cases leave connections in TIME-WAIT. */
    while (tcp_tw_pcbs)
        tcp_abort(tcp_tw_pcbs);
    assert_int_equal(tcp_bind(pcb, IP_ANY_TYPE, 5000), ERR_OK);
    server.listener = tcp_listen(pcb);
    tcp_accept(server.listener, on_accept);
}

static void serve_udp(uint16_t port, udp_recv_fn handler)
{
    server.socket = udp_new();
    assert_int_equal(udp_bind(server.socket, IP_ANY_TYPE, port), ERR_OK);
    udp_recv(server.socket, handler, NULL);
}

static void open_network(const char *addressing, const char *url)
{
    expect_fresh_log();
    server = (struct server){0};
    settings = (struct net_settings){.wait_us = NET_DEFAULT_WAIT_US, .report_count = 1};
    assert_int_equal(net_parse_addressing(addressing, &settings.addressing), OK);
    assert_int_equal(net_parse_url(url, &settings.reports[0]), OK);
    wire_open(&settings);
}

static int close_network(void **state)
{
    (void)state;
    report_close();
    if (server.listener)
        assert_int_equal(tcp_close(server.listener), ERR_OK);
    if (server.socket)
        udp_remove(server.socket);
    server.listener = NULL;
    server.socket = NULL;
    net_close();
    assert_int_equal(wire.stops, 1);
    return 0;
}

/* About 40 KiB, which is more than TCP's window. */
static void log_a_run(void)
{
    report_open();
    for (unsigned i = 1; i <= 400; i++) {
        log_line("%sok %u %090d", i == 400 ? "not " : "", i, 0);
        report_flush();
    }
    log_note("the end");
}

static void expect_whole_stream(void)
{
    char greeting[100];

    snprintf(greeting, sizeof(greeting),
             "# PLUMB STREAM machine=02-00-00-00-00-01 run=%s offset=0\n", net_run_name());
    assert_memory_equal(server.text, greeting, strlen(greeting));
    assert_string_equal(server.text + strlen(greeting), expect_log());
}

CASE(a_line_is_on_the_wire_when_the_flush_returns)
{
    open_network(STATIC, TCP_URL);
    listen_on_5000();
    report_open();
    for (unsigned i = 0; i < 3; i++) {
        log_note("RUN %u", i);
        report_flush();

        const struct nic_ring *ring = &wire.nic.tx;
        uint32_t last = (ring->retired - 1) % NIC_SLOTS;
        size_t bytes = strlen(expect_log());

        assert_memory_equal(nic_slot_data(ring, last) + ETHERNET_IP_TCP_BYTES,
                            expect_log() + bytes - 8, 8);
    }
}

CASE(a_collector_that_restarts_gets_the_whole_log_again)
{
    open_network(STATIC, TCP_URL);
    listen_on_5000();
    server.reset_after_bytes = 3000;
    log_a_run();
    report_deliver();
    assert_int_equal(server.connections, 2);
    assert_contains(expect_log(), "the connection was reset; Plumb keeps trying");
    expect_whole_stream();
}

CASE(lost_frames_are_sent_again)
{
    open_network(STATIC, TCP_URL);
    listen_on_5000();
    wire.lose_every = 50;
    log_a_run();
    report_deliver();
    expect_whole_stream();
}

CASE(a_listener_need_not_close)
{
    open_network(STATIC, TCP_URL);
    listen_on_5000();
    server.never_closes = true;
    log_a_run();
    report_deliver();
    expect_whole_stream();
    assert_in_range(wire.waited_ms, 0, 1600);
}

CASE(a_collector_that_starts_late_gets_everything)
{
    open_network(STATIC, TCP_URL);
    log_a_run();
    listen_on_5000();
    idle_ms(3000);
    assert_contains(expect_log(), "5000: it answers now\n");
    report_deliver();
    expect_whole_stream();
}

CASE(a_dead_receiver_costs_two_notes_and_a_bounded_wait)
{
    static const char *const cases[][2] = {
        {TCP_URL, "the connection was refused"},
        {"tcp://10.0.0.9:1", "it does not answer"},
        {"syslog://10.0.0.9", "it does not answer"},
        {"tcp://10.9.9.9:1", "there is no route to it"},
        {"syslog://10.9.9.9", "there is no route to it"},
        {"tcp://nameless:1", "DNS gives no address for it"},
    };
    char note[200];

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (i)
            close_network(NULL);
        open_network(STATIC, cases[i][0]);
        log_a_run();
        assert_in_range(wire.waited_ms, 0, 2300);
        report_deliver();
        assert_in_range(wire.waited_ms, 0, 12400);
        snprintf(note, sizeof(note), "%s: %s; Plumb keeps trying\n", cases[i][0], cases[i][1]);
        assert_contains(expect_log(), note);
        assert_null(strstr(strstr(expect_log(), note) + strlen(note), "keeps trying"));
        snprintf(note, sizeof(note), "# the end\n# report: %s: not delivered: %s\n", cases[i][0],
                 cases[i][1]);
        assert_contains(expect_log(), note);
    }
}

CASE(a_collector_that_stops_reading_is_waited_for_once)
{
    open_network(STATIC, TCP_URL);
    listen_on_5000();
    server.deaf = true;
    log_a_run();
    assert_in_range(wire.waited_ms, 0, 300);
    report_deliver();
    assert_in_range(wire.waited_ms, 0, 15000);
    assert_contains(expect_log(), "not delivered: it is too slow to take the log");
}

static void post_to(const char *first_answer, const char *later_answers)
{
    open_network(STATIC, HTTP_URL);
    listen_on_5000();
    for (size_t i = 0; i < MAX_CONNECTIONS; i++)
        server.answers[i] = i ? later_answers : first_answer;
    log_a_run();
    assert_int_equal(server.connections, 0);
    report_deliver();
}

CASE(a_post_is_repeated_after_a_servers_error)
{
    char length[40];

    post_to("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 503 Busy\r\n\r\n", "HTTP/1.0 204\r\n\r\n");
    snprintf(length, sizeof(length), "\r\nContent-Length: %zu\r\n", strlen(expect_log()));
    assert_int_equal(server.connections, 2);
    assert_contains(server.text, "POST /up HTTP/1.1\r\nHost: 10.0.0.7:5000\r\n");
    assert_contains(server.text, length);
    assert_string_equal(strstr(server.text, "\r\n\r\n") + 4, expect_log());
}

CASE(a_post_that_is_rejected_is_not_repeated)
{
    post_to("HTTP/1.1 404 Not Found\r\n\r\nHTTP/1.1 200 OK\r\n", NULL);
    assert_int_equal(server.connections, 1);
    assert_contains(expect_log(), "not delivered: HTTP/1.1 404 Not Found\n");
}

CASE(an_answer_that_is_not_http_is_no_delivery)
{
    static char long_line[300];
    const char *const answers[] = {"SSH-2.0\r\n",
                                   "HTTP/1.\n",
                                   "HTTP/1.1 20\n",
                                   "HTTP/1.1 2000\n",
                                   "\n\n",
                                   "HTTP/1.1 200",
                                   memset(long_line, 'H', 299)};

    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        if (i)
            close_network(NULL);
        post_to(answers[i], answers[i]);
        assert_contains(expect_log(), "not delivered: its answer is not HTTP\n");
    }
}

/* A ring of 4 KiB, behind a sink like the image's. */
static enum error flush_reports(struct log_sink *sink, const char *text, size_t bytes)
{
    assert_true(text && bytes);
    sink->backlog = report_flush();
    return OK;
}

static void log_beyond_the_ring(void)
{
    static char buffer[4 * KIB / 8 * 9 + LOG_LINE_BYTES];
    static struct log_sink sink = {.write = flush_reports};

    log_init(buffer, sizeof(buffer));
    report_open();
    log_add_sink(&sink);
    for (unsigned i = 1; i <= 600; i++) {
        log_line("%099u", i);
        log_flush();
    }
    log_note("the end");
}

/* The log's last line, without a flush. */
static const char *last_line(void)
{
    static struct message line;

    line = (struct message){0};
    for (size_t at = log_start(), bytes; at < log_end(); at += bytes) {
        const char *text = log_read(at, log_end(), &bytes);

        bytes = (size_t)((const char *)memchr(text, '\n', bytes) + 1 - text);
        line = (struct message){0};
        message_add(&line, "%.*s", (int)bytes, text);
    }
    return line.text;
}

CASE(a_receiver_that_lags_holds_the_log_back_and_misses_nothing)
{
    open_network(STATIC, TCP_URL);
    listen_on_5000();
    /* Not the first frame, so that it is connected from the start. */
    wire.frames = 1;
    wire.lose_every = 150;
    log_beyond_the_ring();
    report_deliver();
    assert_int_equal(server.connections, 1);

    const char *line = strstr(server.text, "\n0000") + 1;

    for (unsigned i = 1; i <= 600; i++, line += 100)
        assert_int_equal(strtoul(line, NULL, 10), i);
    assert_string_equal(line, "# the end\n");
    assert_string_equal(last_line(), "# the end\n");
}

CASE(a_receiver_that_comes_too_late_gets_the_end_and_is_named)
{
    struct message text = {0};

    open_network(STATIC, TCP_URL);
    log_beyond_the_ring();
    listen_on_5000();
    report_deliver();
    message_add(&text, " offset=%zu\n0000", log_start());
    assert_contains(server.text, text.text);
    assert_contains(server.text, "600\n# the end\n");
    text = (struct message){0};
    message_add(&text, "not delivered: it lacks %zu bytes", log_start());
    assert_contains(last_line(), text.text);
}

CASE(a_receiver_that_stops_reading_does_not_stop_a_long_run)
{
    open_network(STATIC, TCP_URL);
    listen_on_5000();
    server.deaf = true;
    log_beyond_the_ring();
    assert_in_range(wire.waited_ms, 10000, 31000);
    report_deliver();
    assert_contains(last_line(), "not delivered: ");
}

CASE(a_post_of_a_long_log_says_that_it_is_a_part)
{
    struct message length = {0};

    open_network(STATIC, HTTP_URL);
    listen_on_5000();
    server.answers[0] = "HTTP/1.0 204\r\n\r\n";
    log_beyond_the_ring();
    report_deliver();
    assert_contains(server.text, "\r\n\r\n# PLUMB GAP bytes=5");
    message_add(&length, "Content-Length: %zu\r\n", strlen(strstr(server.text, "# PLUMB GAP")));
    assert_contains(server.text, length.text);
    assert_contains(last_line(), "tcp:// takes a log of any length");
}

static void on_syslog(void *argument, struct udp_pcb *socket, struct pbuf *data,
                      const ip_addr_t *from, u16_t port)
{
    assert_true(!argument && socket && from && port);
    keep(data);
    server.text[server.bytes++] = '\n';
}

CASE(syslog_gets_each_line_once_though_the_ring_fills)
{
    const char *message = server.text;
    char expected[700];
    unsigned number = 0;

    open_network(STATIC, "syslog://10.0.0.7");
    serve_udp(514, on_syslog);
    report_open();
    wire.stalled = true;
    for (unsigned i = 0; i < 100; i++)
        (i == 50 ? log_error : log_line)(i == 50 ? "not ok %0600u" : "ok %u", i);
    report_flush();
    assert_int_equal(nic_unsent(&wire.nic), NIC_SLOTS);
    wire.stalled = false;
    report_deliver();
    idle_ms(1);
    for (const char *line = expect_log(); *line; line = strchr(line, '\n') + 1) {
        snprintf(expected, sizeof(expected),
                 "<%d>1 - 02-00-00-00-00-01 plumb %s - [meta sequenceId=\"%u\"] %.*s\n",
                 line[0] == 'n' ? 11 : 14, net_run_name(), ++number, (int)strcspn(line, "\n"),
                 line);
        assert_memory_equal(message, expected, strlen(expected));
        message += strlen(expected);
    }
    assert_ptr_equal(message, server.text + server.bytes);
}

static void on_query(void *argument, struct udp_pcb *socket, struct pbuf *query,
                     const ip_addr_t *from, u16_t port)
{
    static const uint8_t record[] = {0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 1, 0, 4, 10, 0, 0, 7};
    struct pbuf *answer = pbuf_alloc(PBUF_TRANSPORT, query->tot_len + sizeof(record), PBUF_RAM);
    uint8_t *bytes = answer->payload;

    (void)argument;
    memcpy(bytes + pbuf_copy_partial(query, bytes, query->tot_len, 0), record, sizeof(record));
    assert_string_equal((char *)bytes + 12, "\4logs\3lab");
    bytes[2] |= 0x80;
    bytes[7] = 1;
    assert_int_equal(udp_sendto(socket, answer, from, port), ERR_OK);
    pbuf_free(answer);
    pbuf_free(query);
}

CASE(a_name_is_resolved)
{
    open_network(STATIC, "tcp://logs.lab:5000");
    dns_setserver(0, netif_ip4_addr(netif_default));
    serve_udp(53, on_query);
    listen_on_5000();
    log_a_run();
    report_deliver();
    dns_setserver(0, NULL);
    expect_whole_stream();
}

CASE(dhcp_keeps_asking_until_the_wait_is_over)
{
    open_network("dhcp", TCP_URL);
    net_wait_until_up();
    assert_contains(expect_log(), "down after 60000 ms: no DHCP server has answered");
    assert_in_range(wire.frames, 12, 40);
}

CASE(a_link_that_comes_late_is_used)
{
    open_network(STATIC, TCP_URL);
    listen_on_5000();
    wire.down = true;
    net_wait_until_up();
    log_a_run();
    assert_int_equal(wire.frames, 0);
    wire.down = false;
    idle_ms(200);
    report_deliver();
    expect_whole_stream();
}

CASE(a_nic_that_sends_nothing_is_named_as_the_cause)
{
    open_network(STATIC, TCP_URL);
    wire.stalled = true;
    log_a_run();
    report_deliver();
    assert_contains(expect_log(), "not delivered: the NIC does not send the frames");
}

CASE(a_nic_that_fails_ends_every_wait)
{
    open_network(STATIC, TCP_URL);
    wire.error = ERR_DEVICE;
    log_a_run();
    report_deliver();
    assert_int_equal(wire.waited_ms, 0);
    assert_contains(expect_log(), "the network stops here: the device reported");
    assert_contains(expect_log(), "not delivered: the NIC has failed");
}

FIXTURE(.teardown = close_network);
