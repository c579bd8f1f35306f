#include "drivers/perf/stats.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#include "drivers/console/log.h"

static struct stats_source *sources;

struct stats_source *stats_first(void)
{
    return sources;
}

static struct stats_source **link_to(const char *name)
{
    struct stats_source **link = &sources;

    while (*link && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    return link;
}

struct stats_source *stats_find(const char *name)
{
    return *link_to(name);
}

struct stats_source *stats_source(const char *name)
{
    struct stats_source **link = link_to(name);
    size_t bytes = sizeof(struct stats_source) + cpu_count * sizeof(struct stats_shard);

    if (*link || strlen(name) >= STATS_NAME_BYTES)
        return *link;

    struct stats_source *source = memalign(_Alignof(struct stats_source), bytes);
    if (source) {
        memset(source, 0, bytes);
        snprintf(source->name, sizeof(source->name), "%s", name);
    }
    return *link = source;
}

void stats_record(struct stats_shard *shard, enum stats_direction direction, uint64_t count,
                  uint64_t total_bytes)
{
    bool read = direction == STATS_READ;

    stats_add(shard, read ? STATS_READS : STATS_WRITES, count, memory_order_relaxed);
    stats_add(shard, read ? STATS_READ_BYTES : STATS_WRITE_BYTES, total_bytes,
              memory_order_relaxed);
    stats_add(shard, STATS_COMPLETIONS, count, memory_order_release);
}

static uint64_t total_of(const struct stats_source *source, size_t counter)
{
    uint64_t total = 0;

    for (unsigned i = 0; i < cpu_count; i++)
        total += atomic_load_explicit(&source->shards[i].counters[counter], memory_order_acquire);
    return total;
}

/* Reads the counters from last to first, so that ends are read before beginnings. */
static struct stats_values read_totals(const struct stats_source *source)
{
    struct stats_values values;
    uint64_t *totals = values.counters;

    for (size_t i = STATS_COUNTER_COUNT; i-- > 0;)
        totals[i] = total_of(source, i);
    values.in_flight = totals[STATS_READS] + totals[STATS_WRITES] - totals[STATS_COMPLETIONS] -
                       totals[STATS_DROPPED];
    return values;
}

struct stats_values stats_read(const struct stats_source *source)
{
    uint64_t baseline[STATS_COUNTER_COUNT];

    /* Reads the baseline first, so that a reset in between cannot put it above the totals. */
    for (size_t i = 0; i < STATS_COUNTER_COUNT; i++)
        baseline[i] = source->baseline[i];

    struct stats_values values = read_totals(source);
    for (size_t i = 0; i < STATS_COUNTER_COUNT; i++)
        values.counters[i] -= baseline[i];
    return values;
}

void stats_reset(struct stats_source *source, uint64_t counters)
{
    for (size_t i = 0; i < STATS_COUNTER_COUNT; i++) {
        uint64_t old = source->baseline[i];

        /* A total that is read after the baseline is no older, so two resets cannot undo each
         * other. */
        while (counters & BIT(i) &&
               !atomic_compare_exchange_weak(&source->baseline[i], &old, total_of(source, i)))
            cpu_relax();
    }
}

void stats_reset_all(void)
{
    for (struct stats_source *source = sources; source; source = source->next)
        stats_reset(source, UINT64_MAX);
}

struct message stats_format_io(struct stats_values values)
{
    struct message text = {0};

    for (size_t i = STATS_READS; i <= STATS_WRITE_BYTES; i++)
        message_add(&text, "%" PRIu64 " ", values.counters[i]);
    message_add(&text, "%" PRIu64, values.in_flight);
    return text;
}

struct message stats_format_polling(struct stats_values values)
{
    struct message text = {0};

    message_add(&text, "%" PRIu64 " %" PRIu64, values.counters[STATS_COMPLETIONS],
                values.counters[STATS_POLL_CALLS]);
    return text;
}

void stats_log_changes(void)
{
    static const char *const names[] = {"reads",       "read_bytes",  "writes",
                                        "write_bytes", "completions", "poll_calls"};

    for (struct stats_source *source = sources; source; source = source->next) {
        struct stats_values now = read_totals(source);
        struct message line = {0};

        if (source->unlogged || memcmp(now.counters, source->logged, sizeof(now.counters)) == 0)
            continue;
        for (size_t i = 0; i < COUNT_OF(names); i++)
            message_add(&line, " %s=%" PRIu64, names[i], now.counters[i] - source->logged[i]);
        log_note("STATS source=%s%s in_flight=%" PRIu64, source->name, line.text, now.in_flight);
        memcpy(source->logged, now.counters, sizeof(now.counters));
    }
}
