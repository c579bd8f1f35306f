#include <stdio.h>
#include <stdlib.h>

#include "tests/host/boot/serve/http_rig.h"

#define GET(path) "GET " path " HTTP/1.1\r\n\r\n"
#define POST(path) "POST " path " HTTP/1.1\r\n" AUTHORIZED
#define SECOND_US 1000000

static struct client client, other;

static int start(void **state)
{
    (void)state;
    site_start();
    return 0;
}

static void send_text(struct client *sender, const char *text)
{
    client_send(sender, text, strlen(text));
}

static int status_of(const struct client *receiver)
{
    return receiver->received_bytes ? atoi(receiver->received + strlen("HTTP/1.1 ")) : 0;
}

static const char *body_of(const struct client *receiver)
{
    assert_contains(receiver->received, "\r\n\r\n");
    return strstr(receiver->received, "\r\n\r\n") + 4;
}

static int ask(const char *request)
{
    client_open(&client);
    send_text(&client, request);
    return status_of(&client);
}

static int post(const char *path, const char *body)
{
    static char request[2 * HTTP_BODY_BYTES];

    snprintf(request, sizeof(request), POST("%s") "Content-Length: %zu\r\n\r\n%s", path,
             strlen(body), body);
    return ask(request);
}

#define expect_body(request, text)                   \
    do {                                             \
        assert_int_equal(ask(request), HTTP_OK);     \
        assert_string_equal(body_of(&client), text); \
    } while (0)

#define expect_io(text) expect_body(GET("/stats/window/io"), text "\n")

CASE(each_bad_request_gets_its_status)
{
    static const struct {
        const char *request;
        int status;
    } cases[] = {
        {"\r\nGET http://host/log?run=1 HTTP/1.0\nHost: a\n\n", 200},
        {"GET /log\r\n\r\n", 400},
        {"GET  /log HTTP/1.1\r\n\r\n", 400},
        {"GET /l\rog HTTP/1.1\r\n\r\n", 400},
        {"GET /log HTTP/2.0\r\n\r\n", 505},
        {"GET /log HTTP/1.1\r\nHost\r\n\r\n", 400},
        {"GET /log HTTP/1.1\r\nContent-Length : 1\r\n\r\n", 400},
        {"GET /log HTTP/1.1\r\nA: b\r\n c: d\r\n\r\n", 400},
        {"PUT /log HTTP/1.1\r\n\r\n", 405},
        {GET("/"), 404},
        {GET("/logs"), 404},
        {GET("/log?run=0"), 404},
        {GET("/results.json?run=2"), 404},
        {GET("/stats?run=1"), 400},
        {GET("/stats/window"), 404},
        {GET("/stats/nothing/io"), 404},
        {GET("/stats/windowwindowwindowwindowwindow/io"), 404},
        {GET("/run"), 405},
        {GET("/window/read?offset=256&length=1"), 405},
        {POST("/log") "\r\n", 405},
        {POST("/run") AUTHORIZED "\r\n", 400},
        {POST("/run") "Content-Length: 0\r\nContent-Length: 0\r\n\r\n", 400},
        {POST("/run") "Content-Length: 0x1\r\n\r\n", 400},
        {POST("/run") "Content-Length: -1\r\n\r\n", 400},
        {POST("/run") "Content-Length: 2049\r\n\r\n", 413},
        {POST("/run") "Content-Length: 18446744073709551616\r\n\r\n", 413},
        {POST("/run") "Transfer-Encoding: chunked\r\n\r\n", 411},
        {POST("/run") "Content-Type: multipart/mixed\r\n\r\n", 415},
        {POST("/window/write") "\r\n", 400},
        {POST("/window/read?offset=256") "\r\n", 400},
        {POST("/window/read?offset=256&length=1&length=1") "\r\n", 400},
        {POST("/window/read?offset=-1&length=1") "\r\n", 400},
        {POST("/window/read?offset=255&length=1") "\r\n", 416},
        {POST("/window/read?offset=0x10100&length=1") "\r\n", 416},
        {POST("/window/read?offset=0xffffffffffffffff&length=258") "\r\n", 416},
        {POST("/window/read?offset=258&length=0xffffffffffffffff") "\r\n", 416},
        {POST("/window/read?offset=18446744073709551872&length=1") "\r\n", 416},
        {POST("/window/write?offset=257") "Content-Length: 65536\r\n\r\n", 416},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (ask(cases[i].request) != cases[i].status)
            fail_msg("%s gave %s", cases[i].request, client.received);
    }
    assert_int_equal(window_model.reads + window_model.written_bytes + rig_site.commands, 0);
    expect_io("0 0 0 0 0");
}

CASE(a_head_has_a_largest_size)
{
    char request[HTTP_HEAD_BYTES + 2];
    int padding = HTTP_HEAD_BYTES - (int)strlen("GET /log HTTP/1.1\r\nA: \r\n\r\n");

    for (int extra = 0; extra <= 1; extra++) {
        snprintf(request, sizeof(request), "GET /log HTTP/1.1\r\nA: %*s\r\n\r\n", padding + extra,
                 "");
        assert_int_equal(ask(request), extra ? HTTP_HEAD_TOO_LARGE : HTTP_OK);
    }
}

CASE(only_the_token_lets_a_post_in)
{
    static const char *const paths[] = {"/run", "/finish", "/stats/reset_all", "/stats/window/io",
                                        "/window/write?offset=256"};
    static const char *const wrong[] = {"A: b",
                                        "Authorization: Bearer",
                                        "Authorization: Bearer Zq9-secre",
                                        ("Authorization: Bearer " TOKEN "t"),
                                        "Authorization: Bearer zq9-secret",
                                        ("Authorization: Basic " TOKEN),
                                        ("Authorization: " TOKEN)};
    char request[256];

    for (size_t i = 0; i < COUNT_OF(paths) * COUNT_OF(wrong); i++) {
        snprintf(request, sizeof(request), "POST %s HTTP/1.1\r\n%s\r\nContent-Length: 1\r\n\r\n1",
                 paths[i % COUNT_OF(paths)], wrong[i / COUNT_OF(paths)]);
        assert_int_equal(ask(request), HTTP_UNAUTHORIZED);
        assert_int_equal(client.connection.phase, HTTP_CLOSED);
    }
    assert_int_equal(window_model.written_bytes + rig_site.commands, 0);
    assert_int_equal(ask("POST /finish HTTP/1.1\r\nauthorization:bearer  " TOKEN " \r\n\r\n"), 200);

    memset(rig_site.site.token, 0, sizeof(rig_site.site.token));
    assert_int_equal(post("/finish", ""), HTTP_FORBIDDEN);
    assert_int_equal(ask("POST /finish HTTP/1.1\r\nAuthorization: Bearer \r\n\r\n"), 403);
    assert_int_equal(rig_site.commands, 1);
}

CASE(no_reply_repeats_the_token)
{
    assert_int_equal(post("/run", "--seed=" TOKEN), HTTP_BAD_REQUEST);
    assert_null(strstr(client.received, TOKEN));
    assert_int_equal(post("/run", "--seed=x"), HTTP_BAD_REQUEST);
    assert_contains(body_of(&client), "--seed=x: expected");
}

CASE(requests_follow_one_another_but_an_unread_body_is_none)
{
    ask("HEAD /usage HTTP/1.1\r\n\r\n" POST("/stats/reset_all") "Content-Length: 1\r\n\r\n1" GET(
        "/usage") "GET /log HTTP/1.1\r\nContent-Length: 30\r\n\r\n" GET("/stats"));
    assert_contains(client.received, "Content-Length: 14\r\n\r\nHTTP/1.1 200");
    assert_contains(client.received, "\r\n\r\nreset\nHTTP/1.1 200");
    assert_contains(client.received, "\r\n\r\nconnections=1\nHTTP/1.1 200");
    assert_contains(client.received, "Connection: close\r\n\r\nKTAP");
    assert_null(strstr(client.received, "/stats/"));
    assert_int_equal(client.connection.phase, HTTP_CLOSED);
}

CASE(a_client_that_asks_is_told_to_continue)
{
    assert_int_equal(ask(POST("/finish") "Expect: 100-continue\r\nContent-Length: 1\r\n\r\n"), 100);
    send_text(&client, " ");
    assert_contains(body_of(&client), "HTTP/1.1 200");
}

CASE(statistics_are_exact_and_only_a_1_resets_them)
{
    static const char *const refused[] = {"", "0", "11", "1 ", " 1", "1\n\n", "2"};

    for (int i = 0; i < 2; i++)
        assert_int_equal(post("/window/read?offset=4K&length=4096", ""), HTTP_OK);
    assert_int_equal(post("/window/write?offset=300", "abc"), HTTP_OK);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_int_equal(post("/stats/reset_all", refused[i]), HTTP_BAD_REQUEST);
    expect_body(GET("/stats/reset_all"), "POST 1 here to reset every statistic\n");
    expect_body(GET("/stats"), "/stats/reset_all\n/stats/window/io\n/stats/window/completions\n");
    expect_io("2 8192 1 3 0");
    assert_int_equal(post("/stats/window/io", "1\n"), HTTP_OK);
    expect_io("0 0 0 0 0");
    expect_body(GET("/stats/window/completions"), "3 5\n");
    assert_int_equal(post("/stats/window/completions", "1"), HTTP_OK);
    expect_body(GET("/stats/window/completions"), "0 0\n");
}

static void start_write(void)
{
    client_open(&other);
    send_text(&other, POST("/window/write?offset=256") "Content-Length: 60000\r\n\r\nabc");
}

CASE(a_reset_leaves_the_gauge_alone)
{
    start_write();
    expect_io("0 0 1 60000 1");
    assert_int_equal(post("/run", ""), HTTP_CONFLICT);
    assert_int_equal(post("/stats/reset_all", "1"), HTTP_OK);
    expect_io("0 0 0 0 1");
    http_close(&other.connection);
    expect_io("0 0 0 0 0");
    expect_body(GET("/stats/window/completions"), "0 0\n");
    assert_int_equal(window_model.written_bytes, 0);
}

/* Gives for how many seconds the server put up with so many bytes in each. */
static unsigned trickle(size_t bytes)
{
    static char data[HTTP_LEAST_BYTES_PER_SECOND];
    unsigned seconds = 0;

    memset(data, 'a', sizeof(data));
    for (; seconds < 50 && other.connection.phase != HTTP_CLOSED; seconds++) {
        other.unsent = data;
        other.unsent_bytes = bytes;
        http_advance(&other.connection, SECOND_US);
    }
    return seconds;
}

CASE(a_slow_client_is_dropped_in_bounded_time)
{
    client_open(&other);
    assert_int_equal(trickle(0), 10);
    assert_int_equal(other.received_bytes, 0);

    client_open(&other);
    assert_int_equal(trickle(300), 10);
    assert_int_equal(status_of(&other), HTTP_TIMEOUT);

    start_write();
    assert_int_equal(trickle(HTTP_LEAST_BYTES_PER_SECOND), 50);
    assert_int_equal(trickle(HTTP_LEAST_BYTES_PER_SECOND / 2), 19);
    assert_int_equal(status_of(&other), HTTP_TIMEOUT);

    client_open(&other);
    other.stalled = true;
    send_text(&other, POST("/window/read?offset=256&length=64K") "\r\n");
    expect_io("1 65536 1 60000 1");
    assert_int_equal(trickle(0), 10);
    expect_io("1 65536 1 60000 0");
}

CASE(the_window_is_left_alone_when_it_must_be)
{
    bool *reasons[] = {&rig_site.site.dry_run, &rig_site.site.running, &rig_site.faults};

    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        int status = reasons[i] == &rig_site.faults ? HTTP_DEVICE_FAILED : HTTP_CONFLICT;

        *reasons[i] = true;
        assert_int_equal(post("/window/write?offset=256", "abc"), status);
        assert_int_equal(post("/window/read?offset=256&length=1", ""), status);
        *reasons[i] = false;
    }
    rig_site.site.why_no_window = "no window";
    assert_int_equal(post("/window/write?offset=256", "abc"), HTTP_CONFLICT);
    assert_int_equal(window_model.reads + window_model.written_bytes, 0);
    expect_io("1 1 1 3 0");
}

CASE(whole_blocks_stay_whole_however_the_body_arrives)
{
    static const char body[3 * STORE_BLOCK_BYTES];

    ask(POST("/window/write?offset=320") "Content-Length: 192\r\n\r\n");
    for (size_t sent = 1; sent <= sizeof(body); sent++) {
        client_send(&client, body, 1);
        assert_int_equal(window_model.written_bytes, align_down(sent, STORE_BLOCK_BYTES));
    }
    assert_int_equal(window_model.write_widths, 8);
    assert_int_equal(status_of(&client), HTTP_OK);
}

CASE(any_run_of_bytes_is_moved_exactly)
{
    static uint8_t expected[MODEL_BYTES];
    static char data[5000];
    uint64_t seed = 3;

    memcpy(expected, window_model.bytes, sizeof(expected));
    for (unsigned round = 0; round < 600; round++) {
        size_t bytes = expect_random(&seed) % (round % 4 ? 140 : sizeof(data));
        size_t anywhere = expect_random(&seed) % (MODEL_BYTES - bytes);
        size_t offset = (size_t[]){0, MODEL_BYTES - bytes, anywhere, anywhere, anywhere}[round % 5];
        uint64_t before = window_model.written_bytes + window_model.read_bytes;
        char head[256];

        for (size_t i = 0; i < bytes; i++)
            data[i] = (char)expect_random(&seed);
        memcpy(expected + offset, data, bytes);
        snprintf(head, sizeof(head), POST("/window/write?offset=%zu") "Content-Length: %zu\r\n\r\n",
                 WINDOW_OFFSET + offset, bytes);
        ask(head);
        client.pace = 1 + expect_random(&seed) % 300;
        client_send(&client, data, bytes);
        assert_int_equal(status_of(&client), HTTP_OK);
        assert_int_equal(memcmp(window_model.bytes, expected, sizeof(expected)), 0);

        snprintf(head, sizeof(head), "/window/read?length=%zu&offset=%zu", bytes,
                 WINDOW_OFFSET + offset);
        assert_int_equal(post(head, ""), HTTP_OK);
        assert_int_equal(client.received + client.received_bytes - body_of(&client), bytes);
        assert_memory_equal(body_of(&client), data, bytes);
        assert_int_equal(window_model.written_bytes + window_model.read_bytes - before, 2 * bytes);
    }
}

CASE(a_body_in_an_envelope_never_reaches_the_window)
{
#define WRITE(field) POST("/window/write?offset=256") field "\r\nContent-Length: 4\r\n\r\ndata"
    assert_int_equal(ask(WRITE("content-type: Multipart/form-data; boundary=a")), 415);
    assert_int_equal(ask(WRITE("Content-Encoding: gzip")), 415);
    assert_int_equal(window_model.written_bytes, 0);
    assert_int_equal(ask(WRITE("Content-Type: application/x-www-form-urlencoded")), HTTP_OK);
    assert_int_equal(window_model.written_bytes, 4);
}

static void log_many_lines(void)
{
    for (unsigned i = 0; i < 1000; i++) {
        log_line("%099u", i);
        log_flush();
    }
}

CASE(a_log_that_has_lost_its_start_says_so)
{
    struct message gap = {0};

    log_many_lines();
    message_add(&gap, "# PLUMB GAP bytes=%zu\n", log_start());
    ask(GET("/log"));
    assert_memory_equal(body_of(&client), gap.text, strlen(gap.text));
    assert_int_equal(strlen(body_of(&client)), strlen(gap.text) + log_end() - log_start());
    assert_int_equal(atoi(strstr(client.received, "Length: ") + 8), strlen(body_of(&client)));
    assert_string_equal(client.received + client.received_bytes - 5, "0999\n");
}

CASE(a_client_that_the_log_overtakes_gets_no_other_lines_in_their_place)
{
    log_many_lines();
    client_open(&client);
    client.stalled = true;
    send_text(&client, GET("/log"));
    log_many_lines();
    client.stalled = false;
    send_text(&client, "");
    assert_string_equal(strchr(body_of(&client), '\n'), "\n");
    assert_int_equal(client.connection.phase, HTTP_CLOSED);
}

CASE(a_run_is_followed_to_its_end_and_has_results_of_its_own)
{
    rig_site.starts_runs = true;
    client_open(&other);
    send_text(&other, POST("/run") "\r\n");
    recorder_begin(&rig_site.results[1], 3);
    recorder_add((struct record){RECORD_METRIC, .name = "m.a", .text = "ns", .value = 375});
    record_test("one", OUTCOME_FAIL, "a \"b\" \\");
    assert_int_equal(trickle(0), 50);
    assert_contains(body_of(&other), "not ok 1 one\n");
    assert_int_equal(post("/run", ""), HTTP_CONFLICT);
    assert_int_equal(post("/finish", ""), HTTP_CONFLICT);
    ask(GET("/results.json"));
    assert_contains(client.received, "\"verdict\": \"running\"");

    record_test("two", OUTCOME_SKIP, "why not");
    record_test("three", OUTCOME_PASS, "");
    rig_site.site.running = false;
    ask(GET("/results.json"));
    assert_contains(client.received, "\"verdict\": \"incomplete\"");
    recorder_end();
    assert_int_equal(trickle(0), 1);
    expect_body(GET("/log?run=2"), body_of(&other));
    assert_string_equal(body_of(&other), expect_log() + rig_site.runs[1].log_start);
    expect_body(GET("/log"), expect_log());
    expect_body(GET("/results.json"),
                "{\"format\": 1, \"run\": 2, \"verdict\": \"fail\", \"planned\": 3, \"pass\": 1, "
                "\"fail\": 1, \"skip\": 1,\n\"tests\": [\n"
                "  {\"number\": 1, \"name\": \"one\", \"result\": \"fail\", \"seconds\": 0.000000, "
                "\"reason\": \"a \\\"b\\\" \\\\\"},\n"
                "  {\"number\": 2, \"name\": \"two\", \"result\": \"skip\", \"seconds\": 0.000000, "
                "\"reason\": \"why not\"},\n"
                "  {\"number\": 3, \"name\": \"three\", \"result\": \"pass\", \"seconds\": "
                "0.000000}],\n\"metrics\": [\n"
                "  {\"id\": \"m.a\", \"value\": 0.375, \"unit\": \"ns\"}],\n"
                "\"warnings\": [],\n\"bars\": [],\n\"not_checked\": []}\n");
    ask(GET("/results.json?run=1"));
    assert_contains(client.received, "\"run\": 1, \"verdict\": \"pass\", \"planned\": 1,");
}

CASE(the_longest_lines_fit_a_piece_of_the_results)
{
    char quotes[2 * LOG_LINE_BYTES] = "";

    memset(quotes, '"', sizeof(quotes) - 1);
    record_test(quotes, OUTCOME_FAIL, quotes);
    ask(GET("/results.json"));
    assert_contains(client.received, "\\\"\", \"result\": \"fail\"");
    assert_contains(client.received, "\\\"\"}],\n\"metrics\": [],");
}

CASE(a_run_inherits_how_to_test_and_gains_nothing)
{
    static const char *const forbidden[] = {"--bar=00:01.0/2",
                                            "--device=00:01.0",
                                            "--bind=00:01.0/0:nvme",
                                            "--net=dhcp",
                                            "--serve",
                                            "--report=tcp://a:1",
                                            "--token=a",
                                            "--out=a",
                                            "--takeover",
                                            "--finish=halt",
                                            "--help"};
    char *words[] = {"--run=a", "--skip=b", "--seed=5", "--repeat=2", "--dry-run", "--out=c"};
    char body[] = "--run=d\n\"--repeat=3\"";
    struct message answer = {0};
    struct options options;

    rig_site.boot.arguments = (struct arguments){words, COUNT_OF(words)};
    assert_int_equal(remote_parse_run(&rig_site.boot, body, &options, &answer), HTTP_OK);
    assert_int_equal(options.tests.run.count, 1);
    assert_string_equal(options.tests.run.patterns[0], "d");
    assert_int_equal(options.tests.skip.count, 0);
    assert_true(options.tests.seed == 5 && options.tests.repeat == 3 && options.tests.dry_run);
    later_free(&options);

    for (size_t i = 0; i < COUNT_OF(forbidden); i++)
        assert_int_equal(post("/run", forbidden[i]), HTTP_FORBIDDEN);
    assert_int_equal(post("/run", "mm.*"), HTTP_BAD_REQUEST);
    assert_int_equal(post("/finish", "--run=a"), HTTP_FORBIDDEN);

    rig_site.boot.takeover = true;
    assert_int_equal(post("/finish", "--finish=return"), HTTP_BAD_REQUEST);
    assert_int_equal(post("/finish", "--finish=reset"), HTTP_OK);
    assert_int_equal(post("/finish", ""), HTTP_OK);
    assert_int_equal(rig_site.finish, FINISH_RESET);
}

FIXTURE(.setup = start);
