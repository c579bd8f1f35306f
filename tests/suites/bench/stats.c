/* What the statistics add to a transfer. */
#include "drivers/perf/stats.h"
#include "arch/clock.h"
#include "tests/suites/bench.h"

#define TRANSFERS 65536

static uint64_t measure_transfers(void *context)
{
    struct stats_source *source = context;
    struct stats_shard *shard = stats_local(source);

    stats_reset(source, STATS_IO);

    uint64_t start = clock_ticks();
    for (uint64_t bytes = TRANSFERS; bytes > 0; bytes--) {
        stats_begin(shard, STATS_WRITE, bytes);
        stats_end(shard);
    }
    uint64_t ticks = clock_ticks() - start;

    CHECK_TEXT(stats_format_io(stats_read(source)).text, "0 0 65536 2147516416 0");
    return ticks;
}

/* A source of its own, which is in no list. */
TEST(bench_stats, "bench.stats")
{
    bench_report(
        "bench.stats", TRANSFERS, measure_transfers,
        test_alloc(sizeof(struct stats_source) + cpu_count * sizeof(struct stats_shard), 0));
}
