/* tcp:// and http://: a head, then the log from its oldest line. See docs/internals/network.md. */
#include <stdio.h>
#include <string.h>

#include "drivers/console/log.h"
#include "drivers/net/net.h"
#include "drivers/net/report_protocol.h"

/* How long to wait for a listener to close, once it has acknowledged everything. */
#define LINGER_US 1000000

static enum attempt_state fail(struct attempt *attempt, const char *why)
{
    attempt->failure = why;
    return ATTEMPT_FAILED;
}

static enum attempt_state send_log(struct attempt *attempt, struct report_text log)
{
    struct stream *stream = &attempt->stream;
    size_t head = attempt->head_bytes;

    if (stream->state == STREAM_CONNECTING)
        return ATTEMPT_UNANSWERED;
    attempt->progress =
        stream->acknowledged < head ? 0 : attempt->from + stream->acknowledged - head;
    if (stream->state != STREAM_OPEN)
        return fail(attempt, stream->failure);
    if (stream->written < head)
        stream_write(stream, attempt->head + stream->written, head - stream->written);
    if (stream->written < head)
        return ATTEMPT_BEHIND;

    size_t next = attempt->from + stream->written - head;
    size_t bytes;

    if (next < log_start())
        return fail(attempt, "it is too slow to take the log");

    const char *text = log_read(next, log.bytes, &bytes);

    next += stream_write(stream, text, bytes);
    return next == log.bytes && stream_is_flushed(stream) ? ATTEMPT_CAUGHT_UP : ATTEMPT_BEHIND;
}

static void disconnect(struct attempt *attempt)
{
    stream_close(&attempt->stream);
}

static void begin_stream(struct attempt *attempt, struct report_text log)
{
    (void)log;
    snprintf(attempt->head, sizeof(attempt->head), "# PLUMB STREAM machine=%s run=%s offset=%zu\n",
             net_machine_name(), net_run_name(), attempt->from);
    attempt->head_bytes = strlen(attempt->head);
    stream_connect(&attempt->stream, &attempt->address, attempt->url->port, NULL);
}

static enum attempt_state advance_stream(struct attempt *attempt, struct report_text log)
{
    struct stream *stream = &attempt->stream;
    bool had_all = stream->shut && attempt->progress == log.bytes;
    enum attempt_state state = send_log(attempt, log);

    if (!log.final)
        return state;
    if (!had_all)
        attempt->timer = deadline_in_us(LINGER_US);
    /* A peer that closes after our close has read everything: with data unread it would reset. */
    if (stream->shut && attempt->progress == log.bytes &&
        (stream->state == STREAM_ENDED ||
         (stream->state == STREAM_OPEN && deadline_passed(attempt->timer))))
        return ATTEMPT_DELIVERED;
    if (state != ATTEMPT_CAUGHT_UP)
        return state;
    stream_shut(stream);
    return ATTEMPT_BEHIND;
}

const struct report_protocol report_tcp = {true, begin_stream, advance_stream, disconnect};

/* 0 unless it is a status line (RFC 9112, 4). */
static unsigned status_of(const char *line)
{
    const char *code = line + strlen("HTTP/1.x ");
    unsigned status = 0;

    if (strncmp(line, "HTTP/1.", 7) != 0 || !line[7] || line[8] != ' ' ||
        strspn(code, "0123456789") != 3)
        return 0;
    for (size_t i = 0; i < 3; i++)
        status = status * 10 + (unsigned)(code[i] - '0');
    return status;
}

/* Keeps the start of the first status line that is not an interim one. */
static void read_answer(struct stream *stream, const char *data, size_t bytes)
{
    struct attempt *attempt = (struct attempt *)stream;

    for (size_t i = 0; i < bytes && !attempt->answered; i++) {
        if (data[i] == '\n') {
            attempt->answered = status_of(attempt->answer) >= 200;
            attempt->answer_bytes = 0;
        } else if (data[i] != '\r' && attempt->answer_bytes + 1 < sizeof(attempt->answer)) {
            attempt->answer[attempt->answer_bytes++] = data[i];
            attempt->answer[attempt->answer_bytes] = '\0';
        }
    }
}

static void begin_post(struct attempt *attempt, struct report_text log)
{
    const struct report_url *url = attempt->url;
    char gap[LOG_GAP_BYTES] = "";
    size_t gap_bytes = attempt->from ? log_format_gap(gap, attempt->from) : 0;

    _Static_assert(REPORT_HEAD_BYTES >= NET_PATH_BYTES + NET_HOST_BYTES + 256 + LOG_GAP_BYTES,
                   "the head fits");
    snprintf(attempt->head, sizeof(attempt->head),
             "POST %s HTTP/1.1\r\nHost: %s:%u\r\nContent-Type: text/plain\r\n"
             "Content-Length: %zu\r\nPlumb-Machine: %s\r\nPlumb-Run: %s\r\n"
             "Connection: close\r\n\r\n%s",
             url->path, url->host.name, url->port, gap_bytes + log.bytes - attempt->from,
             net_machine_name(), net_run_name(), gap);
    attempt->head_bytes = strlen(attempt->head);
    attempt->answered = false;
    attempt->answer_bytes = 0;
    attempt->answer[0] = '\0';
    stream_connect(&attempt->stream, &attempt->address, url->port, read_answer);
}

static enum attempt_state advance_post(struct attempt *attempt, struct report_text log)
{
    enum attempt_state state = send_log(attempt, log);
    unsigned status = attempt->answered ? status_of(attempt->answer) : 0;

    if (!status && state == ATTEMPT_FAILED && attempt->stream.received)
        return fail(attempt, "its answer is not HTTP");
    if (!status)
        return state == ATTEMPT_CAUGHT_UP ? ATTEMPT_BEHIND : state;
    /* A server may answer before it has read the body. */
    if (status < 300 && attempt->progress == log.bytes)
        return ATTEMPT_DELIVERED;
    if (status < 300)
        return state == ATTEMPT_FAILED ? state : ATTEMPT_BEHIND;
    attempt->failure = memcpy(attempt->refusal, attempt->answer, sizeof(attempt->refusal));
    return status < 500 ? ATTEMPT_REJECTED : ATTEMPT_FAILED;
}

const struct report_protocol report_http = {false, begin_post, advance_post, disconnect};
