/*
 * A polled driver for ConnectX-4 and later, with just enough to send NOPs: one send queue and its
 * completion queue. Every failure is logged with the command, its status and its syndrome.
 */
#pragma once

#include "arch/store.h"
#include "drivers/pci/driver.h"
#include "drivers/perf/stats.h"

#define MLX5_PAGE_BYTES (4 * KIB)
#define MLX5_LOG_RING_ENTRIES 8
#define MLX5_RING_ENTRIES (1U << MLX5_LOG_RING_ENTRIES)
#define MLX5_ENTRY_BYTES 64
#define MLX5_MAX_CHUNKS 64

/* In the order of their creation. */
enum mlx5_object {
    MLX5_EVENT_UAR,
    MLX5_SEND_UAR,
    MLX5_PROTECTION_DOMAIN,
    MLX5_EVENT_QUEUE,
    MLX5_COMPLETION_QUEUE,
    MLX5_TRANSPORT_DOMAIN,
    MLX5_SEND_INTERFACE,
    MLX5_SEND_QUEUE,
    MLX5_OBJECT_COUNT,
};

/* Host memory for firmware's own use. */
struct mlx5_chunk {
    struct dma_buffer memory;
    uint8_t *lent; /* a flag for each page, from malloc */
};

/* The layout of `rings`. */
struct mlx5_rings {
    uint8_t send[MLX5_RING_ENTRIES][MLX5_ENTRY_BYTES];
    uint8_t completions[MLX5_RING_ENTRIES][MLX5_ENTRY_BYTES];
    uint8_t events[MLX5_RING_ENTRIES][MLX5_ENTRY_BYTES];
    /* Big-endian counters, each in a cache line of its own. */
    uint32_t send_record[32];
    uint32_t completion_record[32];
};

struct mlx5 {
    struct device *device;
    vaddr_t registers;
    const char *unavailable; /* the reason for ERR_UNSUPPORTED */
    uint32_t embedded;       /* the embedded CPU flag, which four commands must repeat */
    uint8_t mild_syndrome;   /* a health syndrome that was logged, and needs no reset */

    struct {
        struct dma_buffer queue, mailboxes;
        size_t input_blocks, output_blocks;
        const char *name;
        uint64_t limit_us;
        uint8_t token;
        uint8_t status; /* of the last one that was delivered */
        bool pending;   /* the device owns the queue's entry and the mailboxes */
        struct stats_source *statistics;
    } command;

    struct mlx5_chunk chunks[MLX5_MAX_CHUNKS];
    size_t chunk_count;
    uint32_t pages_lent;
    uint16_t page_owner; /* the function ID that firmware asked for them under */

    bool enabled;
    bool initialised;
    bool has_owner_id;
    bool real_time_stamps;
    uint64_t uar_bytes;
    uint32_t blueflame_half_bytes;
    struct {
        bool exists;
        uint32_t number;
    } objects[MLX5_OBJECT_COUNT];

    struct dma_buffer rings;
    vaddr_t uar;
    uint16_t posted;
    uint32_t consumed;
    bool second_half;
    bool stalled; /* the send queue's state is unknown */
    struct stats_source *statistics;
};

/* Boot CPU only. Call mlx5_close() whatever mlx5_open() returns. A second close does nothing. */
MUST_CHECK enum error mlx5_open(struct mlx5 *mlx5, struct device *device);
MUST_CHECK enum error mlx5_close(struct mlx5 *mlx5);

/* Runs the NOP command. */
MUST_CHECK enum error mlx5_ping(struct mlx5 *mlx5);

/* Maps the send queue's UAR page, and no other, in place of any earlier mapping of it. */
MUST_CHECK enum error mlx5_map_uar(struct mlx5 *mlx5, enum page_type type);

enum mlx5_pace {
    MLX5_BURST, /* back to back; a busy device may pass over a whole write */
    MLX5_PACED, /* each on an idle queue */
    MLX5_PACE_COUNT,
};

#define MLX5_ATTEMPTS (MLX5_RING_ENTRIES - 2)

/*
 * Writes MLX5_ATTEMPTS NOPs to BlueFlame, and counts those that the device took from there, which
 * it does only if one arrives whole. Any CPU may call it, one at a time. If the sequence traps, it
 * gives ERR_FAULT and fills `fault`; the queue can still be used.
 */
MUST_CHECK enum error mlx5_count_hits(struct mlx5 *mlx5, const struct store_sequence *sequence,
                                      enum mlx5_pace pace, unsigned *hits, struct fault *fault);
