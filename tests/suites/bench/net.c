/* TCP throughput against the peer's discard and character-generator services. */
#include "arch/clock.h"
#include "tests/suites/bench.h"
#include "tests/suites/peer.h"

#define BLOCK_BYTES (64 * KIB)
#define RUN_BYTES (2 * MIB)

struct transfer {
    struct stream *stream;
    const uint8_t *block;
    bool sending;
};

static uint64_t time_transfer(void *context)
{
    const struct transfer *transfer = context;
    uint64_t start = clock_ticks();

    peer_transfer(transfer->stream, transfer->block, BLOCK_BYTES, transfer->sending ? RUN_BYTES : 0,
                  transfer->sending ? 0 : RUN_BYTES);
    return clock_ticks() - start;
}

static void measure(const char *name, uint16_t port)
{
    struct transfer transfer = {peer_connect(port, NULL), test_alloc(BLOCK_BYTES, BLOCK_BYTES),
                                port == PEER_DISCARD_PORT};
    uint64_t ps_per_byte = bench_median_ps(RUN_BYTES, time_transfer, &transfer);
    struct message rate = {0};

    test_metric(name, ps_per_byte, "ns");
    message_add(&rate, "%s.rate", name);
    test_metric(rate.text, 1000000000 / max_u64(ps_per_byte, 1), "MB/s");
}

TEST(bench_send, "bench.net.send")
{
    measure("bench.net.send", PEER_DISCARD_PORT);
}

TEST(bench_receive, "bench.net.receive")
{
    measure("bench.net.receive", PEER_CHARGEN_PORT);
}
