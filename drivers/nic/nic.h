/*
 * A polled Ethernet port. Buffers and their book-keeping are here, once; a driver only tells its
 * device of posted slots and reports the finished ones. Nothing here waits.
 *
 *   retired <= announced <= posted <= retired + NIC_SLOTS      counters, which wrap
 *   |  with the device  |  for the driver to announce  |  free  |
 */
#pragma once

#include "drivers/perf/stats.h"
#include "mm/dma.h"

#define NIC_MAC_BYTES 6
#define NIC_FRAME_BYTES 1514 /* without the checksum */
#define NIC_SLOTS 64U
#define NIC_SLOT_BYTES 2048U

#define MAC_FORMAT "%02x:%02x:%02x:%02x:%02x:%02x"
#define MAC_ARGS(mac) (mac)[0], (mac)[1], (mac)[2], (mac)[3], (mac)[4], (mac)[5]

struct nic_ring {
    struct dma_buffer memory;
    uint32_t posted;
    uint32_t announced; /* the driver advances this one */
    uint32_t retired;
    uint16_t bytes[NIC_SLOTS]; /* with the driver's header */
    bool finished[NIC_SLOTS];
};

struct nic {
    /* A driver fills these in, then calls nic_allocate(). */
    const char *driver;
    uint8_t mac[NIC_MAC_BYTES];
    size_t header_bytes; /* before each frame; zeros in those that are sent */
    struct dma_domain *dma;
    /* Each callback logs its own failure. After one, only stop() may be called. */
    enum error (*exchange)(struct nic *nic);
    enum error (*read_link)(struct nic *nic, bool *up);
    enum error (*stop)(struct nic *nic); /* and frees the memory, if the device did stop */

    struct nic_ring rx;
    struct nic_ring tx;
    struct stats_shard *stats; /* may be NULL */
    uint64_t unconfirmed;      /* frames that the driver took to be sent, with no word of it */
};

/* For drivers. */
MUST_CHECK enum error nic_allocate(struct nic *nic);
MUST_CHECK enum error nic_free(struct nic *nic);

static inline uint8_t *nic_slot_data(const struct nic_ring *ring, uint32_t counter)
{
    return (uint8_t *)ring->memory.cpu + counter % NIC_SLOTS * NIC_SLOT_BYTES;
}

static inline uint64_t nic_slot_bus(const struct nic_ring *ring, uint32_t counter)
{
    return ring->memory.bus + counter % NIC_SLOTS * NIC_SLOT_BYTES;
}

bool nic_holds(const struct nic_ring *ring, uint64_t slot);

/*
 * Marks a slot as finished by the device; slots may finish in any order. `bytes` is the length
 * received, or 0 for a bad frame. ERR_DEVICE, logged, if the device did not hold that slot or
 * overran it.
 */
MUST_CHECK enum error nic_finish(struct nic *nic, struct nic_ring *ring, uint64_t slot,
                                 uint64_t bytes);

/* For the stack. Announces what was posted, and takes back what was sent. */
MUST_CHECK enum error nic_exchange(struct nic *nic);

/* Room for one frame, or NULL while the ring is full. nic_post() queues what was put there. */
void *nic_reserve(struct nic *nic);
void nic_post(struct nic *nic, size_t bytes);

/* The oldest frame received, or NULL. It stays until nic_release(). */
const void *nic_peek(struct nic *nic, size_t *bytes);
void nic_release(struct nic *nic);

static inline uint32_t nic_unsent(const struct nic *nic)
{
    return nic->tx.posted - nic->tx.retired;
}
