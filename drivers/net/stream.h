/* Non-blocking DNS lookups and TCP connections. */
#pragma once

#include "drivers/net/lwip.h"
#include "drivers/net/settings.h"

/* A lookup must stay in place, because its answer may come at any later poll. */
struct lookup {
    enum {
        LOOKUP_PENDING,
        LOOKUP_FOUND,
        LOOKUP_FAILED
    } state;
    ip_addr_t address;
};

void lookup_start(struct lookup *lookup, const struct net_host *host);

enum stream_state {
    STREAM_UNUSED,
    STREAM_CONNECTING,
    STREAM_OPEN,
    STREAM_ENDED,  /* the other side closed it */
    STREAM_BROKEN, /* see `failure` */
};

struct stream {
    enum stream_state state;
    const char *failure;
    uint64_t written;
    uint64_t acknowledged;
    uint64_t received;
    bool shut;
    void (*receive)(struct stream *stream, const char *data, size_t bytes);
    struct tcp_pcb *pcb;
};

/* `receive` may be NULL. The stream must stay where it is until stream_close(). */
void stream_connect(struct stream *stream, const ip_addr_t *address, uint16_t port,
                    void (*receive)(struct stream *stream, const char *data, size_t bytes));

/* Copies as much as there is room for, and gives how much. The next poll sends it. */
size_t stream_write(struct stream *stream, const void *data, size_t bytes);

/* Whether all that was written has gone to the NIC at least once. */
bool stream_is_flushed(const struct stream *stream);

/* Tells the other side that no more is coming. Until `shut` is set, call it again. */
void stream_shut(struct stream *stream);

/* Works in any state. It resets a connection that still has data to deliver. */
void stream_close(struct stream *stream);
