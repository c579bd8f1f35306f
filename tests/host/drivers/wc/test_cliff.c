/* The rule for a cliff, on published curves and on a simulated busy host. Rates are in MB/s. */
#include "drivers/wc/cliff.h"
#include "tests/host/expect.h"

#define POINTS 10
#define MS 1000000

/* From 64 bytes to 16 MiB. The sources give the peaks, the plateaus and where the fall begins. */
static const uint64_t gdrcopy[POINTS] = {300, 700, 1000, 1000, 1000, 13, 13, 13, 13, 13};
static const uint64_t aws_f1[POINTS] = {600, 2400, 4800, 2600, 2000, 1900, 1900, 1900, 1900, 1900};
static const uint64_t uncached[POINTS] = {7, 7, 7, 7, 7, 7, 7, 7, 7, 7};
static const uint64_t gpu[POINTS] = {200, 800, 3000, 7000, 9500, 10000, 10300, 10300, 9800, 9200};

static uint64_t bytes_at(size_t index)
{
    return UINT64_C(64) << 2 * index;
}

static bool find(const uint64_t *rates, size_t count, struct cliff *cliff)
{
    struct burst_rate points[POINTS];

    for (size_t i = 0; i < count; i++)
        points[i] = (struct burst_rate){bytes_at(i), rates[i] * 1000};
    return cliff_find(points, count, cliff);
}

CASE(of_the_published_curves_only_the_collapse_is_a_cliff)
{
    struct cliff cliff;

    for (size_t count = 0; count <= POINTS; count++) {
        assert_false(find(aws_f1, count, &cliff));
        assert_false(find(uncached, count, &cliff));
        assert_false(find(gpu, count, &cliff));
        assert_int_equal(find(gdrcopy, count, &cliff), count > 5);
    }
    assert_int_equal(cliff.top.bytes, KIB);
    assert_int_equal(cliff.foot.bytes, 64 * KIB);
    assert_int_equal(cliff.foot.rate, 13000);
}

CASE(a_dip_that_recovers_is_no_cliff_but_a_slow_slide_is_one)
{
    struct cliff cliff;

    assert_false(find((uint64_t[]){900, 1000, 10, 1000, 900}, 5, &cliff));
    assert_true(find((uint64_t[]){900, 10, 1000, 10, 10}, 5, &cliff));
    assert_int_equal(cliff.foot.bytes, bytes_at(3));
    assert_true(find((uint64_t[]){1000, 400, 160, 64, 25}, 5, &cliff));
    assert_int_equal(cliff.foot.bytes, bytes_at(3));
    assert_false(find((uint64_t[]){800, 101}, 2, &cliff));
    assert_true(find((uint64_t[]){800, 100}, 2, &cliff));
}

/* A guest that runs for a time slice of about 3 ms, and then waits for its rivals to have theirs.
 */
struct host {
    const uint64_t *rates;
    unsigned rivals;
    unsigned stall_percent; /* of measurements, which are then a hundred times slower */
    uint64_t seed, slice_left_ns;
    unsigned measurements_left;
};

static uint64_t draw(struct host *host, uint64_t limit)
{
    return (expect_random(&host->seed) >> 16) % limit;
}

/* Works until either amount of time is reached. Gives the time that was stolen meanwhile. */
static uint64_t run(struct host *host, uint64_t work_ns, uint64_t *wall_ns)
{
    uint64_t done = 0, stolen = 0;

    while (done < work_ns && done + stolen < *wall_ns) {
        if (!host->slice_left_ns) {
            host->slice_left_ns = 2 * MS + draw(host, 2 * MS);
            stolen += host->rivals * (2 * MS + draw(host, 2 * MS));
        }

        uint64_t wall_left = *wall_ns - min_u64(done + stolen, *wall_ns);
        uint64_t step = min_u64(host->slice_left_ns, min_u64(work_ns - done, wall_left));
        host->slice_left_ns -= step;
        done += step;
    }
    *wall_ns = done + stolen;
    return stolen;
}

static uint64_t simulate_rate(void *context, uint64_t bytes)
{
    struct host *host = context;
    uint64_t rate = host->rates[(__builtin_ctzll(bytes) - 6) / 2] * (700 + draw(host, 600));
    uint64_t work_ns = max_u64(bytes * 1000000 / rate, MS / 5), wall_ns = UINT64_MAX;

    if (!host->measurements_left)
        return 0;
    host->measurements_left--;
    run(host, work_ns, &wall_ns);
    if (draw(host, 100) < host->stall_percent)
        wall_ns *= 100;
    return max_u64(rate * work_ns / wall_ns, 1);
}

static unsigned simulate_watch(void *context, uint64_t nanoseconds)
{
    uint64_t stolen_ns = run(context, UINT64_MAX, &nanoseconds);

    return (unsigned)(stolen_ns * 100 / nanoseconds);
}

struct tally {
    unsigned suspected;
    unsigned verdicts[CLIFF_NO_TIME + 1];
};

static struct tally simulate(struct host host, unsigned curves, unsigned repeats)
{
    struct tally tally = {0};

    host.seed = 1;
    for (unsigned curve = 0; curve < curves; curve++) {
        struct burst_rate points[POINTS];
        struct cliff cliff;

        host.measurements_left = POINTS + repeats;
        for (size_t i = 0; i < POINTS; i++)
            points[i] = (struct burst_rate){bytes_at(i), simulate_rate(&host, bytes_at(i))};
        if (!cliff_find(points, POINTS, &cliff))
            continue;
        tally.suspected++;
        tally.verdicts[cliff_confirm(
            &cliff, &(struct cliff_meter){simulate_rate, simulate_watch, &host})]++;
    }
    return tally;
}

CASE(jitter_alone_raises_no_suspicion_and_hides_no_cliff)
{
    assert_int_equal(simulate((struct host){.rates = aws_f1}, 2000, 99).suspected, 0);
    assert_int_equal(simulate((struct host){.rates = gpu}, 2000, 99).suspected, 0);
    assert_int_equal(simulate((struct host){.rates = gdrcopy}, 500, 99).verdicts[CLIFF_CONFIRMED],
                     500);
}

CASE(a_stall_is_not_seen_again)
{
    struct tally tally = simulate((struct host){.rates = aws_f1, .stall_percent = 3}, 5000, 99);

    assert_in_range(tally.suspected, 50, 5000);
    assert_int_equal(tally.verdicts[CLIFF_ABSENT], tally.suspected);
}

CASE(a_busy_host_slows_every_long_burst_and_is_not_taken_for_a_cliff)
{
    unsigned too_noisy = 0;

    for (unsigned rivals = 1; rivals <= 32; rivals *= 2) {
        struct tally tally = simulate((struct host){.rates = aws_f1, .rivals = rivals}, 500, 99);

        assert_int_equal(tally.verdicts[CLIFF_CONFIRMED], 0);
        too_noisy += tally.verdicts[CLIFF_TOO_NOISY];
    }
    assert_in_range(too_noisy, 500, 3000);
}

CASE(a_cliff_that_cannot_be_measured_again_is_not_confirmed)
{
    for (unsigned repeats = 0; repeats < 6; repeats++)
        assert_int_equal(
            simulate((struct host){.rates = gdrcopy}, 1, repeats).verdicts[CLIFF_NO_TIME], 1);
}
