/* The rule for a memory type's effect, on published times and on noise; and the search for traps.
 */
#include "arch/clock.h"
#include "drivers/wc/effect_timing.h"
#include "drivers/wc/trapped.h"
#include "tests/host/drivers/pci/pci_board.h"
#include "tests/host/drivers/wc/window_model.h"

#define NOISY_RUNS 2000

/* In ns: for 32 KiB, and for eight bursts of 512 bytes. */
struct machine_times {
    uint64_t uncached[2], combining[2], split[2];
    bool has_no_caches, overlaps;
    uint64_t clock_ns; /* what reading the clock adds to each burst */
};

#define NS_AT(mb_per_second) (EFFECT_LONG_BYTES * 1000 / (mb_per_second))

/* With only the long bursts known, the short ones get the same rate and a fence each. */
static struct machine_times published(uint64_t uncached_ns, uint64_t combining_ns)
{
    uint64_t split_ns = max_u64(combining_ns, uncached_ns / 8) * 2;

    return (struct machine_times){{uncached_ns, uncached_ns / 8 + 1600},
                                  {combining_ns, combining_ns / 8 + 1600},
                                  .split = {split_ns, split_ns / 8 + 1600}};
}

static struct machine_times forced_uncached(uint64_t ns)
{
    struct machine_times times = published(ns, ns);

    times.split[EFFECT_LONG] = ns / 8 * 9;
    times.split[EFFECT_SHORT] = times.uncached[EFFECT_SHORT] / 8 * 9;
    return times;
}

/* Each time is up to `jitter` percent longer, and `stalls` percent of them up to 100 times. */
struct noise {
    uint64_t seed;
    unsigned jitter, stalls;
};

static uint64_t disturb(uint64_t ns, struct noise *noise)
{
    ns += ns * (expect_random(&noise->seed) % (noise->jitter + 1)) / 100;
    if (expect_random(&noise->seed) % 100 < noise->stalls)
        ns *= 1 + expect_random(&noise->seed) % 100;
    return ns;
}

static struct effect_verdict judge_with(struct machine_times machine, struct noise *noise)
{
    static const uint64_t ram[] = {1500, 400};
    struct effect_times times = {.tick_ns = 1, .uncached_stores_overlap = machine.overlaps};

    for (size_t round = 0; round < EFFECT_ROUNDS; round++) {
        for (size_t burst = 0; burst < EFFECT_BURST_COUNT; burst++) {
            times.ns[burst][EFFECT_UNCACHED][round] = disturb(machine.uncached[burst], noise);
            times.ns[burst][EFFECT_COMBINING][round] = disturb(machine.combining[burst], noise);
            times.ns[burst][EFFECT_SPLIT][round] = disturb(machine.split[burst], noise);
            times.ns[burst][EFFECT_RAM][round] = disturb(ram[burst], noise);
            for (size_t series = 0; series < EFFECT_SERIES_COUNT; series++)
                times.ns[burst][series][round] +=
                    machine.clock_ns * (burst == EFFECT_SHORT ? 8 : 1);
        }
        times.cached_ns[round] = disturb(90, noise);
        times.flushed_ns[round] = disturb(machine.has_no_caches ? 90 : 2600, noise);
    }
    return effect_judge(&times);
}

static struct effect_verdict judge(struct machine_times machine)
{
    return judge_with(machine, &(struct noise){.seed = 1});
}

static void expect_verdict(struct machine_times machine, enum effect effect, const char *evidence)
{
    struct effect_verdict verdict = judge(machine);

    assert_string_equal(effect_name(verdict.effect), effect_name(effect));
    assert_contains(verdict.evidence.text, evidence);
}

/* From NVIDIA's gdrcopy (issues 237, 221 and 288) and AWS's note on write combining for F1. */
CASE(published_rates_give_a_yes_and_their_uncached_halves_a_no)
{
    static const uint64_t pairs[][2] = {
        {220000, 3200},           {220000, NS_AT(9200)},   {220000, NS_AT(20000)},
        {NS_AT(29), NS_AT(1300)}, {NS_AT(7), NS_AT(1900)},
    };

    expect_verdict(published(220000, 3200), EFFECT_YES,
                   "combining stores are 68.7 times as fast as uncached ones (68.7 to 68.7)");
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        expect_verdict(published(pairs[i][0], pairs[i][1]), EFFECT_YES, "times as fast");
        expect_verdict(forced_uncached(pairs[i][0]), EFFECT_NO, "1.0 times as fast");
    }
}

CASE(a_ratio_between_two_and_eight_decides_nothing)
{
    expect_verdict(published(220000, 28000), EFFECT_UNKNOWN, "neither clearly");
    expect_verdict(published(220000, 27000), EFFECT_YES, "8.1 times");
    expect_verdict(published(220000, 105000), EFFECT_UNKNOWN, "neither clearly");
}

CASE(a_slow_device_is_not_taken_for_an_uncached_mapping)
{
    struct machine_times slow = {{900000, 60000}, {880000, 2500}, .split = {890000, 11000}};

    expect_verdict(slow, EFFECT_YES, "in short bursts; the device limits long ones");
    slow.combining[EFFECT_SHORT] = 20000;
    expect_verdict(slow, EFFECT_UNKNOWN, "neither clearly");
}

CASE(a_slow_clock_does_not_make_a_slow_device_a_no)
{
    struct machine_times slow = {
        {900000, 12000}, {880000, 1500}, .split = {890000, 9000}, .clock_ns = 2000};

    expect_verdict(slow, EFFECT_UNKNOWN, "neither clearly");
}

CASE(a_low_ratio_is_no_verdict_where_uncached_stores_overlap)
{
    struct machine_times arm = forced_uncached(40000);

    arm.overlaps = true;
    expect_verdict(arm, EFFECT_UNKNOWN, "may overlap uncached stores");
    assert_true(judge(arm).no_gain);
}

CASE(each_control_must_hold_for_a_yes_or_a_no)
{
    struct machine_times sound = published(220000, 3200), forced = forced_uncached(220000);

    sound.has_no_caches = forced.has_no_caches = true;
    expect_verdict(sound, EFFECT_UNKNOWN, "as in an emulator");
    expect_verdict(forced, EFFECT_UNKNOWN, "as in an emulator");
    assert_false(judge(forced).no_gain);
    expect_verdict(forced_uncached(1700), EFFECT_UNKNOWN, "backs the BAR with RAM");

    sound = published(220000, 3200);
    memcpy(sound.split, sound.combining, sizeof(sound.split));
    expect_verdict(sound, EFFECT_UNKNOWN, "a fence within each block did not slow them");
    forced = forced_uncached(220000);
    forced.split[EFFECT_LONG] *= 2;
    expect_verdict(forced, EFFECT_UNKNOWN, "neither clearly");
}

static void count_answers(struct machine_times machine, struct noise noise, unsigned counts[3])
{
    memset(counts, 0, 3 * sizeof(*counts));
    for (unsigned run = 0; run < NOISY_RUNS; run++)
        counts[judge_with(machine, &noise).effect]++;
}

CASE(noise_may_cost_an_answer_but_never_turns_it)
{
    static const struct noise noises[] = {{1, 20, 2}, {2, 50, 10}, {3, 300, 30}, {4, 10, 50}};
    struct machine_times emulator = forced_uncached(220000);
    unsigned sound[3], forced[3], emulated[3];

    emulator.has_no_caches = true;
    for (size_t i = 0; i < COUNT_OF(noises); i++) {
        count_answers(published(220000, 3200), noises[i], sound);
        count_answers(forced_uncached(220000), noises[i], forced);
        count_answers(emulator, noises[i], emulated);
        assert_int_equal(sound[EFFECT_NO], 0);
        assert_int_equal(forced[EFFECT_YES], 0);
        assert_int_equal(emulated[EFFECT_UNKNOWN], NOISY_RUNS);
        if (i == 0)
            assert_true(min_u64(sound[EFFECT_YES], forced[EFFECT_NO]) > NOISY_RUNS / 100 * 99);
    }
}

CASE(a_store_is_trapped_from_a_microsecond_on_unless_the_cpu_is_as_slow)
{
    assert_true(trapped_is_slow(8 * 3800, 30));    /* cloud-hypervisor's exits */
    assert_true(trapped_is_slow(8 * 110000, 400)); /* KVM under emulation */
    assert_true(trapped_is_slow(8 * 2000 + 2000, 2000));
    assert_false(trapped_is_slow(8 * 300 + 1500, 30)); /* uncached, on a far socket */
    assert_false(trapped_is_slow(130000, 110000));     /* a clock that traps */
}

/* Far above any stall of the host that six attempts could all meet. */
#define TRAP_NS UINT64_C(50000000)

static uint64_t slow_pages, slow_once;

static void land_slowly(struct model_write write)
{
    uint64_t page = BIT(write.offset / TRAPPED_PAGE_BYTES);

    host_clock_skew_ns += (slow_pages | slow_once) & page ? TRAP_NS : 0;
    slow_once &= ~page;
    model_land(write);
}

static void ignore_progress(uint64_t done, uint64_t total)
{
    assert_true(done <= total);
}

static struct trapped scan_pages(uint64_t pages, uint64_t slow, uint64_t once)
{
    struct window window = model_start(land_slowly);

    window.range.bytes = pages * TRAPPED_PAGE_BYTES;
    slow_pages = slow;
    slow_once = once;
    return trapped_scan(&window, MODEL_KEY, TRAP_NS / 10, deadline_in_us(TRAP_NS * 1000),
                        ignore_progress);
}

CASE(every_page_is_timed_and_only_those_that_stay_slow_are_trapped)
{
    for (uint64_t pages = 1; pages <= MODEL_BYTES / TRAPPED_PAGE_BYTES; pages++) {
        for (uint64_t page = 0; page < pages; page++) {
            struct trapped found = scan_pages(pages, BIT(page), UINT64_MAX);

            assert_int_equal(found.timed_pages, pages);
            assert_int_equal(found.trapped_pages, 1);
            assert_int_equal(found.first, MODEL_BAR_OFFSET + page * TRAPPED_PAGE_BYTES);
            assert_int_equal(found.last, found.first);
            assert_true(model_holds(page * TRAPPED_PAGE_BYTES, MODEL_KEY));
            model_expect_counted();
        }
    }
}

CASE(the_likely_cause_follows_from_the_bar_and_the_hypervisor)
{
    struct pci_function *function = board_add(0x101, 0, 0);
    struct grant grant = {function, .bar = 2};
    struct trapped found = {16, 16, 2, 0x1000, 0x5000, 3860};

    assert_contains(trapped_describe(&found, &grant, true).text,
                    "each store takes 3.8 us or more in 2 of the 16 pages timed, from offset "
                    "0x1000 to 0x5fff; likely cause: a hypervisor that emulates");
    assert_contains(trapped_describe(&found, &grant, false).text, "hides itself");
    board_put(function, 0x04, BIT(20)); /* it has capabilities */
    board_put(function, 0x34, 0x40);
    board_put(function, 0x40, PCI_CAPABILITY_MSIX);
    board_put(function, 0x44, 0x8000 | 2);
    board_put(function, 0x48, 0x9000 | 2);
    assert_contains(trapped_describe(&found, &grant, true).text, "the MSI-X table in this BAR");
    grant.bar = 4;
    assert_contains(trapped_describe(&found, &grant, true).text, "second stage");
}

FIXTURE(.setup = board_clear);
