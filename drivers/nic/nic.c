#include "drivers/nic/nic.h"

#include <inttypes.h>
#include <string.h>

#include "arch/io.h"
#include "drivers/console/log.h"

#define ETHERNET_HEADER_BYTES 14
#define SHORTEST_FRAME_BYTES 60

enum error nic_allocate(struct nic *nic)
{
    TRY(dma_alloc(nic->dma, NIC_SLOTS * NIC_SLOT_BYTES, 0, &nic->rx.memory));
    TRY(dma_alloc(nic->dma, NIC_SLOTS * NIC_SLOT_BYTES, 0, &nic->tx.memory));
    nic->rx.posted = NIC_SLOTS;
    return OK;
}

enum error nic_free(struct nic *nic)
{
    TRY(dma_free(nic->dma, &nic->rx.memory));
    return dma_free(nic->dma, &nic->tx.memory);
}

bool nic_holds(const struct nic_ring *ring, uint64_t slot)
{
    return slot < NIC_SLOTS && !ring->finished[slot] &&
           (slot - ring->retired) % NIC_SLOTS < ring->announced - ring->retired;
}

enum error nic_finish(struct nic *nic, struct nic_ring *ring, uint64_t slot, uint64_t bytes)
{
    bool held = nic_holds(ring, slot);

    if (!held || bytes > NIC_SLOT_BYTES) {
        log_note("%s: it returned %s buffer %" PRIu64 " with %" PRIu64 " bytes, %s", nic->driver,
                 ring == &nic->rx ? "receive" : "transmit", slot, bytes,
                 held ? "which is more than fit" : "but did not hold it");
        return ERR_DEVICE;
    }
    ring->bytes[slot] = (uint16_t)bytes;
    ring->finished[slot] = true;
    return OK;
}

static bool oldest_is_finished(const struct nic_ring *ring)
{
    return ring->finished[ring->retired % NIC_SLOTS];
}

static void retire(struct nic_ring *ring)
{
    ring->finished[ring->retired++ % NIC_SLOTS] = false;
}

enum error nic_exchange(struct nic *nic)
{
    if (nic->stats)
        stats_poll(nic->stats);
    /* memcpy() may use non-temporal stores: this orders frames before their descriptors. */
    if (nic->tx.announced != nic->tx.posted)
        store_fence();
    TRY(nic->exchange(nic));
    while (oldest_is_finished(&nic->tx)) {
        retire(&nic->tx);
        if (nic->stats)
            stats_end(nic->stats);
    }
    return OK;
}

void *nic_reserve(struct nic *nic)
{
    if (nic_unsent(nic) == NIC_SLOTS)
        return NULL;
    return nic_slot_data(&nic->tx, nic->tx.posted) + nic->header_bytes;
}

void nic_post(struct nic *nic, size_t bytes)
{
    struct nic_ring *ring = &nic->tx;
    uint8_t *slot = nic_slot_data(ring, ring->posted);
    size_t padded = max_u64(bytes, SHORTEST_FRAME_BYTES);

    /* Not every device pads, and none may pad with what an earlier frame left. */
    memset(slot + nic->header_bytes + bytes, 0, padded - bytes);
    dma_to_device(nic->dma, slot, nic->header_bytes + padded);
    ring->bytes[ring->posted++ % NIC_SLOTS] = (uint16_t)(nic->header_bytes + padded);
    if (nic->stats)
        stats_begin(nic->stats, STATS_WRITE, bytes);
}

const void *nic_peek(struct nic *nic, size_t *bytes)
{
    struct nic_ring *ring = &nic->rx;

    for (; oldest_is_finished(ring); nic_release(nic)) {
        const uint8_t *slot = nic_slot_data(ring, ring->retired);
        size_t filled = ring->bytes[ring->retired % NIC_SLOTS];

        if (filled >= nic->header_bytes + ETHERNET_HEADER_BYTES) {
            dma_from_device(nic->dma, slot, filled);
            *bytes = filled - nic->header_bytes;
            return slot + nic->header_bytes;
        }
    }
    return NULL;
}

void nic_release(struct nic *nic)
{
    size_t filled = nic->rx.bytes[nic->rx.retired % NIC_SLOTS];

    if (nic->stats && filled > nic->header_bytes)
        stats_record(nic->stats, STATS_READ, 1, filled - nic->header_bytes);
    retire(&nic->rx);
    nic->rx.posted++;
}
