#include "tests/suites/peer.h"

#include <inttypes.h>

#include "arch/clock.h"
#include "tests/harness/test.h"

static struct lookup lookup;
static struct stream connection;

void peer_need_network(void)
{
    net_poll();
    if (!test_network_wanted())
        test_skip("the network is off; it needs --net and a NIC");
    if (!net_nic() && test_options()->dry_run)
        test_end_dry_run();
    if (!net_nic())
        test_skip("no NIC has a driver that could start it; the net: notes say more");
    if (net_unavailable())
        test_skip("%s", net_unavailable());
}

static bool has_address(void *argument)
{
    (void)argument;
    return lookup.state != LOOKUP_PENDING;
}

static bool has_answer(void *argument)
{
    (void)argument;
    return connection.state != STREAM_CONNECTING;
}

static void disconnect(void *argument)
{
    (void)argument;
    stream_close(&connection);
}

struct stream *peer_connect(uint16_t port,
                            void (*receive)(struct stream *stream, const char *data, size_t bytes))
{
    peer_need_network();

    const struct net_host *peer = &net_settings()->peer;
    if (!peer->name[0])
        test_skip("no peer was named with --net-peer");
    lookup_start(&lookup, peer);
    REQUIRE(CHECK(net_wait(has_address, NULL, PEER_WAIT_US) && lookup.state == LOOKUP_FOUND,
                  "DNS gives no address for %s", peer->name));
    test_defer(disconnect, NULL);
    stream_connect(&connection, &lookup.address, port, receive);

    bool answered = net_wait(has_answer, NULL, PEER_WAIT_US);
    REQUIRE(CHECK(connection.state == STREAM_OPEN, "port %u of %s: %s", port, peer->name,
                  answered ? connection.failure : "it does not answer"));
    return &connection;
}

void peer_transfer(struct stream *stream, const uint8_t *block, size_t block_bytes,
                   uint64_t send_bytes, uint64_t receive_bytes)
{
    uint64_t send_end = stream->written + send_bytes;
    uint64_t receive_end = stream->received + receive_bytes;
    struct deadline deadline = deadline_in_us(PEER_WAIT_US);
    uint64_t moved = 0;
    unsigned rounds = 0;

    while (stream->acknowledged < send_end || stream->received < receive_end) {
        size_t offset = stream->written % block_bytes;
        bool late = deadline_passed(deadline);

        stream_write(stream, block + offset,
                     min_u64(block_bytes - offset, send_end - stream->written));
        /* A virtual NIC may need the core that this CPU would spin on. */
        if (net_poll())
            rounds = 0;
        else
            cpu_pause(&rounds);
        if (moved != stream->acknowledged + stream->received) {
            moved = stream->acknowledged + stream->received;
            deadline = deadline_in_us(PEER_WAIT_US);
        } else if (late || stream->state != STREAM_OPEN) {
            test_fail("after %" PRIu64 " bytes out and %" PRIu64 " in, %s", stream->acknowledged,
                      stream->received, stream->failure ? stream->failure : "nothing moves");
            test_abandon();
        }
    }
}
