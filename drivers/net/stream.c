#include "drivers/net/stream.h"

static void on_answer(const char *name, const ip_addr_t *address, void *argument)
{
    struct lookup *lookup = argument;

    (void)name;
    if (lookup->state != LOOKUP_PENDING)
        return;
    lookup->state = address ? LOOKUP_FOUND : LOOKUP_FAILED;
    if (address)
        lookup->address = *address;
}

void lookup_start(struct lookup *lookup, const struct net_host *host)
{
    *lookup = (struct lookup){LOOKUP_PENDING, {lwip_htonl(host->address)}};

    err_t result = ERR_OK;
    if (!host->address)
        result = dns_gethostbyname(host->name, &lookup->address, on_answer, lookup);
    if (result != ERR_INPROGRESS)
        lookup->state = result == ERR_OK ? LOOKUP_FOUND : LOOKUP_FAILED;
}

/* lwIP has freed the connection. */
static void on_error(void *argument, err_t error)
{
    struct stream *stream = argument;

    if (error == ERR_RST)
        stream->failure = stream->state == STREAM_CONNECTING ? "the connection was refused"
                                                             : "the connection was reset";
    else if (error == ERR_RTE)
        stream->failure = "there is no route to it";
    else if (error == ERR_MEM)
        stream->failure = "there is no memory for a connection";
    else
        stream->failure = "the connection was lost";
    stream->state = STREAM_BROKEN;
    stream->pcb = NULL;
}

/* Closes the connection, and gives the result that an lwIP callback must then return. */
static err_t let_go(struct stream *stream)
{
    struct tcp_pcb *pcb = stream->pcb;

    stream->pcb = NULL;
    tcp_arg(pcb, NULL);
    tcp_err(pcb, NULL);
    tcp_recv(pcb, NULL);
    tcp_sent(pcb, NULL);
    if (stream->acknowledged == stream->written && tcp_close(pcb) == ERR_OK)
        return ERR_OK;
    tcp_abort(pcb);
    return ERR_ABRT;
}

static err_t on_data(void *argument, struct tcp_pcb *pcb, struct pbuf *data, err_t error)
{
    struct stream *stream = argument;

    (void)error;
    if (!data) {
        stream->state = STREAM_ENDED;
        stream->failure = "the other side closed the connection";
        return let_go(stream);
    }
    for (const struct pbuf *part = data; part; part = part->next) {
        if (stream->receive)
            stream->receive(stream, part->payload, part->len);
        stream->received += part->len;
    }
    tcp_recved(pcb, data->tot_len);
    pbuf_free(data);
    return ERR_OK;
}

static err_t on_acknowledgement(void *argument, struct tcp_pcb *pcb, u16_t bytes)
{
    (void)pcb;
    ((struct stream *)argument)->acknowledged += bytes;
    return ERR_OK;
}

static err_t on_connection(void *argument, struct tcp_pcb *pcb, err_t error)
{
    (void)pcb;
    (void)error;
    ((struct stream *)argument)->state = STREAM_OPEN;
    return ERR_OK;
}

void stream_connect(struct stream *stream, const ip_addr_t *address, uint16_t port,
                    void (*receive)(struct stream *stream, const char *data, size_t bytes))
{
    struct tcp_pcb *pcb = tcp_new();
    err_t error = ERR_MEM;

    *stream = (struct stream){.state = STREAM_CONNECTING, .receive = receive, .pcb = pcb};
    if (pcb) {
        tcp_arg(pcb, stream);
        tcp_err(pcb, on_error);
        tcp_recv(pcb, on_data);
        tcp_sent(pcb, on_acknowledgement);
        /* The line that names a test must leave before that test can hang the machine. */
        tcp_nagle_disable(pcb);
        error = net_next_hop(address) ? tcp_connect(pcb, address, port, on_connection) : ERR_RTE;
    }
    if (error != ERR_OK) {
        stream_close(stream);
        on_error(stream, error);
    }
}

size_t stream_write(struct stream *stream, const void *data, size_t bytes)
{
    if (stream->state != STREAM_OPEN)
        return 0;

    u16_t part = (u16_t)min_u64(bytes, tcp_sndbuf(stream->pcb));

    /* Other connections may hold most of the memory. */
    while (part && tcp_write(stream->pcb, data, part, TCP_WRITE_FLAG_COPY) != ERR_OK)
        part = part > TCP_MSS ? TCP_MSS : 0;
    stream->written += part;
    /* What a full ring refuses stays queued for the next call. */
    (void)tcp_output(stream->pcb);
    return part;
}

bool stream_is_flushed(const struct stream *stream)
{
    return stream->state == STREAM_OPEN && !stream->pcb->unsent;
}

void stream_shut(struct stream *stream)
{
    if (stream->state == STREAM_OPEN && !stream->shut)
        stream->shut = tcp_shutdown(stream->pcb, 0, 1) == ERR_OK;
}

void stream_close(struct stream *stream)
{
    if (stream->pcb)
        (void)let_go(stream);
    stream->state = STREAM_UNUSED;
}
