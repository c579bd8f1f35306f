/* The context-table engine's costs, which must not depend on what else a table holds. */
#include "arch/clock.h"
#include "mm/context_table.h"
#include "mm/dma_direct.h"
#include "tests/suites/bench.h"

#define FAN_OUT 512
#define CHUNK_OBJECTS 16
#define GETS 4096
#define PUTS 64
#define FEW 10

struct bench {
    struct context_table table;
    struct dma_domain memory;
    uint64_t present, absent;
};

static uint64_t plain_entry(void *owner, unsigned step, uint64_t bus)
{
    (void)owner, (void)step;
    return bus;
}

static enum error ignore_clear(void *owner, unsigned step, uint64_t object)
{
    (void)owner, (void)step, (void)object;
    return OK;
}

static enum error ignore_set(void *owner, unsigned step, uint64_t object, uint64_t bus)
{
    (void)bus;
    return ignore_clear(owner, step, object);
}

static void destroy(void *table)
{
    CHECK_OK(context_table_destroy(table));
}

static struct bench *open_table(void)
{
    static const struct context_ops ops = {plain_entry, ignore_set, ignore_clear, log_note};
    struct context_shape shape = {BIT(32), 256, 256 * CHUNK_OBJECTS, 2, 3, FAN_OUT, 8};
    struct bench *bench = test_alloc(sizeof(*bench), 0);

    bench->memory = dma_direct_domain();
    test_defer(destroy, &bench->table);
    REQUIRE_OK(context_table_init(&bench->table, shape,
                                  (struct context_device){"bench", &ops, NULL, &bench->memory}));
    return bench;
}

static void get(struct bench *bench, uint64_t object)
{
    void *memory;

    REQUIRE_OK(context_get(&bench->table, object, &memory));
}

static uint64_t measure_gets(void *context)
{
    struct bench *bench = context;
    unsigned failures = 0;
    void *memory;
    uint64_t start = clock_ticks();

    for (unsigned i = 0; i < GETS; i++)
        failures += context_get(&bench->table, bench->present, &memory) != OK;

    uint64_t ticks = clock_ticks() - start;
    CHECK_EQ(failures, 0);
    return ticks;
}

static uint64_t measure_last_puts(void *context)
{
    struct bench *bench = context;
    uint64_t ticks = 0;

    for (unsigned i = 0; i < PUTS; i++) {
        get(bench, bench->absent);

        uint64_t start = clock_ticks();
        enum error error = context_put(&bench->table, bench->absent);

        ticks += clock_ticks() - start;
        CHECK_OK(error);
    }
    return ticks;
}

/* A scan for siblings would be longest with just one at the far end, and shortest with them all. */
static void report_alone_and_crowded(const char *id, uint64_t operations, bench_function *measure)
{
    struct bench *bench = open_table();
    struct message crowded = {0};

    bench->present = (FAN_OUT - 1) * CHUNK_OBJECTS;
    get(bench, bench->present);
    bench_report(id, operations, measure, bench);
    for (uint64_t chunk = 1; chunk < FAN_OUT; chunk++)
        get(bench, chunk * CHUNK_OBJECTS);
    message_add(&crowded, "%s.crowded", id);
    bench_report(crowded.text, operations, measure, bench);
}

TEST(bench_context_get, "bench.context.get")
{
    report_alone_and_crowded("bench.context.get", GETS, measure_gets);
}

TEST(bench_context_put, "bench.context.put")
{
    report_alone_and_crowded("bench.context.put", PUTS, measure_last_puts);
}

/* Spread evenly, so that they share as few levels as they can. */
TEST(bench_context_memory, "bench.context.memory")
{
    struct bench *bench = open_table();

    for (uint64_t i = 0; i < FEW; i++)
        get(bench, i * (UINT32_MAX / (FEW - 1)));
    test_metric("bench.context.memory", bench->table.held_bytes * 1000 / KIB, "KiB");
    CHECK(bench->table.held_bytes <= 32 * KIB * FEW,
          "an object takes over four pages and their records");
}
