#define _GNU_SOURCE
#include "tests/host/boot/serve/http_rig.h"

#include <stdlib.h>

struct site_rig rig_site;

static enum error guard(cpu_function *function, void *argument)
{
    if (rig_site.faults)
        return ERR_FAULT;
    function(argument);
    return OK;
}

static enum http_status run(char *body, struct message *answer)
{
    struct options options;
    enum http_status status = remote_parse_run(&rig_site.boot, body, &options, answer);

    assert_false(options.bar_count || options.device_count || options.net.enabled);
    assert_false(options.serve.token || options.log_path || options.finish_given);
    later_free(&options);
    rig_site.commands++;
    if (status == HTTP_OK && rig_site.starts_runs) {
        rig_site.runs[rig_site.site.run_count++].log_start = log_end();
        rig_site.site.running = true;
    }
    return status;
}

static enum http_status finish(char *body, struct message *answer)
{
    rig_site.commands++;
    return remote_parse_finish(!rig_site.boot.takeover, body, &rig_site.finish, answer);
}

static void describe_usage(struct message *text)
{
    message_add(text, "connections=1");
}

void site_start(void)
{
    rig_site = (struct site_rig){.site = {.service.dispatch = http_dispatch,
                                          .token = TOKEN,
                                          .runs = rig_site.runs,
                                          .run_count = 1,
                                          .window = model_start(NULL),
                                          .window_offset = WINDOW_OFFSET,
                                          .guard = guard,
                                          .run = run,
                                          .finish = finish,
                                          .describe_usage = describe_usage}};
    expect_fresh_log();
    for (size_t i = 0; i < COUNT_OF(rig_site.runs); i++)
        rig_site.runs[i].results = &rig_site.results[i];
    recorder_begin(&rig_site.results[0], 1);
    record_test("first", OUTCOME_PASS, "");
    recorder_end();
}

static size_t read_stream(struct http_stream *stream, char *data, size_t bytes)
{
    struct client *client = (struct client *)stream;

    bytes = min_u64(bytes, min_u64(client->pace, client->unsent_bytes));
    memcpy(data, client->unsent, bytes);
    client->unsent += bytes;
    client->unsent_bytes -= bytes;
    return bytes;
}

static size_t write_stream(struct http_stream *stream, const char *data, size_t bytes)
{
    struct client *client = (struct client *)stream;
    size_t room = sizeof(client->received) - 1 - client->received_bytes;

    bytes = client->stalled ? 0 : min_u64(bytes, min_u64(client->pace, room));
    memcpy(client->received + client->received_bytes, data, bytes);
    client->received_bytes += bytes;
    client->received[client->received_bytes] = '\0';
    return bytes;
}

void client_open(struct client *client)
{
    client->stream = (struct http_stream){read_stream, write_stream, false};
    client->unsent = "";
    client->unsent_bytes = client->received_bytes = 0;
    client->received[0] = '\0';
    client->pace = SIZE_MAX;
    client->stalled = false;
    http_open(&client->connection, &client->stream, &rig_site.site.service);
}

void client_send(struct client *client, const char *data, size_t bytes)
{
    client->unsent = data;
    client->unsent_bytes = bytes;
    for (size_t turns = 0; http_advance(&client->connection, 0); turns++)
        assert_in_range(turns, 0, bytes + sizeof(client->received));
}

/* Each reply has a head, and the length that it states unless the client had no room for more. */
static void expect_whole_replies(const struct client *client, bool may_lack_bodies)
{
    const char *next = client->received;
    const char *end = next + client->received_bytes;

    while (next < end && client->received_bytes < sizeof(client->received) - 1) {
        const char *body = strstr(next, "\r\n\r\n");

        assert_memory_equal(next, "HTTP/1.1 ", 9);
        assert_non_null(body);

        const char *length = memmem(next, (size_t)(body - next), "Content-Length: ", 16);
        if (may_lack_bodies || (!length && next[9] != '1'))
            return;
        next = body + 4 + (length ? strtoul(length + 16, NULL, 10) : 0);
        assert_true(next <= end || client->received_bytes == sizeof(client->received) - 1);
    }
}

bool site_try(const char *data, size_t bytes)
{
    static struct client client;
    struct stats_source *source = rig_site.site.window.stats;
    uint64_t accesses = window_model.reads + window_model.written_bytes + rig_site.commands;

    /* Something for a reset to change. */
    stats_record(stats_local(source), STATS_READ, 1, 1);

    struct stats_values before = stats_read(source);

    client_open(&client);
    client.pace = bytes % 3 ? 1 + bytes % 97 : SIZE_MAX;
    client.stream.ended = true;
    client_send(&client, data, bytes);
    if (client.received_bytes == sizeof(client.received) - 1)
        http_advance(&client.connection, HTTP_PATIENCE_US);

    struct stats_values after = stats_read(source);

    assert_int_equal(client.connection.phase, HTTP_CLOSED);
    assert_int_equal(after.in_flight, 0);
    assert_int_equal(window_model.pending_count, 0);
    expect_whole_replies(&client, memmem(data, bytes, "HEAD", 4));
    /* A client that has the token may put it in the window itself. */
    if (!memmem(client.received, client.received_bytes, "octet-stream", 12))
        assert_null(memmem(client.received, client.received_bytes, TOKEN, strlen(TOKEN)));
    if (!memmem(data, bytes, TOKEN, strlen(TOKEN))) {
        assert_int_equal(window_model.reads + window_model.written_bytes + rig_site.commands,
                         accesses);
        assert_memory_equal(&before, &after, sizeof(before));
    }
    return strstr(client.received, "HTTP/1.1 200 ") != NULL;
}
