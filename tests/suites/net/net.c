/* The NIC that --net opened, whichever driver has it. */
#include <inttypes.h>
#include <string.h>

#include "tests/harness/test.h"
#include "tests/suites/peer.h"

#define FRAME_COUNT (3 * NIC_SLOTS)
#define ETHERTYPE_EXPERIMENTAL 0x88b5 /* IEEE 802, for local use */

/* A prime, so that no ring or window holds a whole number of blocks. */
#define ECHO_BLOCK_BYTES 65521
#define ECHO_BYTES (512 * KIB)

static bool has_room(void *nic)
{
    return nic_reserve(nic) != NULL;
}

static bool is_drained(void *nic)
{
    return !nic_unsent(nic);
}

/* The frames are for the NIC's own address, so a switch passes them to nobody. */
TEST(transmit, "net.transmit")
{
    peer_need_network();

    struct nic *nic = net_nic();
    struct eth_hdr header = {.type = PP_HTONS(ETHERTYPE_EXPERIMENTAL)};

    memcpy(&header.dest, nic->mac, NIC_MAC_BYTES);
    memcpy(&header.src, nic->mac, NIC_MAC_BYTES);
    for (size_t i = 0; i < FRAME_COUNT; i++) {
        size_t bytes = sizeof(header) + (NIC_FRAME_BYTES - sizeof(header)) * i / (FRAME_COUNT - 1);

        REQUIRE(CHECK(has_room(nic) || net_wait(has_room, nic, PEER_WAIT_US),
                      "the ring is still full at frame %zu", i));
        memcpy(memset(nic_reserve(nic), (int)i, bytes), &header, sizeof(header));
        nic_post(nic, bytes);
    }

    bool drained = net_wait(is_drained, nic, PEER_WAIT_US);
    CHECK(drained, "the NIC still holds %" PRIu32 " frames", nic_unsent(nic));
    if (drained && nic->stats)
        CHECK_EQ(stats_read(stats_find("net")).in_flight, 0);
    if (nic->unconfirmed)
        test_warn("nic", "unconfirmed", "firmware's driver does not say that frames were sent");
}

static struct {
    uint8_t *block;
    uint64_t wrong_bytes;
    uint64_t first_wrong;
} echoed;

static void compare(struct stream *stream, const char *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        uint64_t offset = stream->received + i;

        if ((uint8_t)data[i] != echoed.block[offset % ECHO_BLOCK_BYTES] && !echoed.wrong_bytes++)
            echoed.first_wrong = offset;
    }
}

TEST(echo, "net.echo")
{
    echoed.block = test_alloc(align_up(ECHO_BLOCK_BYTES, 4 * KIB), 4 * KIB);
    echoed.wrong_bytes = 0;
    for (size_t i = 0; i < ECHO_BLOCK_BYTES; i++)
        echoed.block[i] = (uint8_t)random_next(test_random());

    struct stream *stream = peer_connect(PEER_ECHO_PORT, compare);

    peer_transfer(stream, echoed.block, ECHO_BLOCK_BYTES, ECHO_BYTES, ECHO_BYTES);
    CHECK_EQ(stream->received, ECHO_BYTES);
    CHECK(!echoed.wrong_bytes, "%" PRIu64 " bytes came back changed, the first at %" PRIu64,
          echoed.wrong_bytes, echoed.first_wrong);
}
