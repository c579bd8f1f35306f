/*
 * Transfer statistics. Each CPU adds to counters of its own, which only ever grow. A reset moves a
 * baseline instead of touching them, so it loses no update and leaves the in-flight gauge alone.
 */
#pragma once

#include "arch/cpu.h"
#include "arch/lib/message.h"

#define STATS_NAME_BYTES 24

enum stats_direction {
    STATS_READ,
    STATS_WRITE,
};

enum stats_counter {
    STATS_READS,
    STATS_READ_BYTES,
    STATS_WRITES,
    STATS_WRITE_BYTES,
    STATS_COMPLETIONS,
    STATS_POLL_CALLS,
    STATS_DROPPED, /* transfers that ended without a completion */
    STATS_COUNTER_COUNT,
};

/* The groups that can be read and reset. */
#define STATS_IO BITS(STATS_WRITE_BYTES, STATS_READS)
#define STATS_POLLING BITS(STATS_POLL_CALLS, STATS_COMPLETIONS)

/* One CPU's part of a source. A handler must not use a shard that it may have interrupted. */
struct stats_shard {
    _Atomic uint64_t counters[STATS_COUNTER_COUNT];
} __attribute__((aligned(128)));

struct stats_source {
    char name[STATS_NAME_BYTES];
    struct stats_source *next;
    _Atomic uint64_t baseline[STATS_COUNTER_COUNT];
    uint64_t logged[STATS_COUNTER_COUNT];
    bool unlogged; /* stats_log_changes() leaves it out */
    struct stats_shard shards[];
};

struct stats_values {
    uint64_t counters[STATS_COUNTER_COUNT];
    uint64_t in_flight;
};

/* Finds or creates the source, which is never freed. NULL without memory. Boot CPU only. */
struct stats_source *stats_source(const char *name);

/* NULL if there is none. The first is the oldest, and `next` leads to the rest. */
struct stats_source *stats_find(const char *name);
struct stats_source *stats_first(void);

/* This CPU's shard. It is valid for as long as the caller stays on this CPU. */
static inline struct stats_shard *stats_local(struct stats_source *source)
{
    return &source->shards[cpu_self()->index];
}

/* No other CPU writes here, so this needs no atomic addition. */
static ALWAYS_INLINE void stats_add(struct stats_shard *shard, enum stats_counter counter,
                                    uint64_t amount, memory_order order)
{
    _Atomic uint64_t *place = &shard->counters[counter];

    atomic_store_explicit(place, atomic_load_explicit(place, memory_order_relaxed) + amount, order);
}

/* A transfer counts from when it is issued, so one that fails counts too. */
static ALWAYS_INLINE void stats_begin(struct stats_shard *shard, enum stats_direction direction,
                                      uint64_t bytes)
{
    bool read = direction == STATS_READ;

    stats_add(shard, read ? STATS_READS : STATS_WRITES, 1, memory_order_relaxed);
    stats_add(shard, read ? STATS_READ_BYTES : STATS_WRITE_BYTES, bytes, memory_order_relaxed);
}

/*
 * One of these two follows each beginning, on any CPU. The release orders the beginning before
 * the end, so that the gauge is never negative; it pairs with the loads in stats_read().
 */
static ALWAYS_INLINE void stats_end(struct stats_shard *shard)
{
    stats_add(shard, STATS_COMPLETIONS, 1, memory_order_release);
}

static ALWAYS_INLINE void stats_drop(struct stats_shard *shard)
{
    stats_add(shard, STATS_DROPPED, 1, memory_order_release);
}

static ALWAYS_INLINE void stats_poll(struct stats_shard *shard)
{
    stats_add(shard, STATS_POLL_CALLS, 1, memory_order_relaxed);
}

/* Counts many finished transfers at once, as after a timed loop. */
void stats_record(struct stats_shard *shard, enum stats_direction direction, uint64_t count,
                  uint64_t total_bytes);

/*
 * The counts since the last reset. They are read one by one, so under load a count and its bytes
 * may disagree by the transfers that began meanwhile, and the gauge may be too high by as many. At
 * rest all are exact.
 */
struct stats_values stats_read(const struct stats_source *source);

/* `counters` is a group from above, or several. These are safe on any CPU, and under load. */
void stats_reset(struct stats_source *source, uint64_t counters);
void stats_reset_all(void);

/* "reads read_bytes writes write_bytes in_flight", and "completions poll_calls". */
struct message stats_format_io(struct stats_values values);
struct message stats_format_polling(struct stats_values values);

/* Logs what each source has done since the last call, if anything. For the boot CPU. */
void stats_log_changes(void);
