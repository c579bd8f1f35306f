#include "drivers/wc/window.h"

#include "arch/lib/random.h"
#include "drivers/wc/narrow.h"
#include "drivers/wc/order.h"
#include "drivers/wc/timing.h"
#include "tests/host/drivers/wc/window_model.h"

CASE(a_window_is_the_whole_pages_within_the_grant)
{
    static const struct {
        uint64_t offset, bytes, page_bytes, expected_offset, expected_bytes;
    } cases[] = {
        {0, 0x1000, 0x1000, 0, 0x1000},
        {1, 0x2ffe, 0x1000, 0x1000, 0x1000},
        {0x1000, 0x2f000, 0x10000, 0x10000, 0x20000},
        {0x1000, GIB, 0x1000, 0x1000, MIB},
        {0, 0xfff, 0x1000, 0, 0},
        {1, 0x1000, 0x1000, 0, 0},
        {1, 1, 0x1000, 0, 0},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct grant grant = {.offset = cases[i].offset,
                              .range = {paddr(MODEL_BAR_BASE + cases[i].offset), cases[i].bytes}};
        struct window fitted;
        enum error error = window_fit(&fitted, &grant, cases[i].page_bytes, MIB);

        assert_int_equal(error, cases[i].expected_bytes ? OK : ERR_RANGE);
        if (error != OK)
            continue;
        assert_int_equal(fitted.bar_offset, cases[i].expected_offset);
        assert_int_equal(fitted.range.base.value, MODEL_BAR_BASE + cases[i].expected_offset);
        assert_int_equal(fitted.range.bytes, cases[i].expected_bytes);
    }
}

CASE(the_pattern_is_splitmix64s_first_output_under_the_key)
{
    assert_int_equal(window_pattern(MODEL_KEY, 0x9e3779b97f4a7c15), 0xe220a8397b1dcdaf ^ MODEL_KEY);
}

CASE(mixing_can_be_undone)
{
    uint64_t seed = 1;

    for (unsigned i = 0; i < 1000; i++) {
        uint64_t value = expect_random(&seed);

        assert_int_equal(random_unmix(random_mix(value)), value);
    }
}

CASE(only_a_window_that_overlaps_a_screen_holds_it)
{
    struct window window = {.range = {paddr(0x3000), 0x1000}};
    struct platform platform = {
        .screens = {{paddr(0x2000), 0x1000}, {paddr(0x4000), 0x1000}, {paddr(0x3fff), 1}},
        .screen_count = 2};

    assert_false(window_holds_screen(&window, &platform));
    platform.screen_count++;
    assert_true(window_holds_screen(&window, &platform));
}

CASE(a_fill_writes_each_word_once_and_leaves_nothing_in_flight)
{
    for (enum window_order order = WINDOW_ASCENDING; order <= WINDOW_DESCENDING; order++) {
        struct window window = model_start(NULL);

        window_fill(&window, store_block, MODEL_KEY, order);
        assert_int_equal(window_model.written_bytes, MODEL_BYTES);
        model_expect_pattern(MODEL_KEY);
        model_expect_counted();
    }
}

CASE(a_split_block_has_a_fence_in_the_middle)
{
    struct window window = model_start(NULL);

    store_split.store(window.start, (uint64_t[STORE_BLOCK_WORDS]){0});
    assert_int_equal(window_model.written_bytes, STORE_BLOCK_BYTES);
    assert_int_equal(window_model.pending_count, STORE_BLOCK_WORDS / 2);
}

CASE(each_width_is_used_for_every_access_and_for_no_other)
{
    for (unsigned write = 1; write <= 8; write *= 2) {
        for (unsigned read = 1; read <= 8; read *= 2) {
            struct window window = model_start(NULL);

            window.read_bytes = read;
            assert_int_equal(mismatch_write_and_find(&window, narrow_store(write), MODEL_KEY).kind,
                             MISMATCH_NONE);
            assert_int_equal(window_model.write_widths, write);
            assert_int_equal(window_model.read_widths, read);
            model_expect_pattern(MODEL_KEY);
            model_expect_counted();
        }
    }
}

static void ignore_byte_enables(struct model_write write)
{
    model_land((struct model_write){align_down(write.offset, 4), max_u64(write.bytes, 4),
                                    write.value << write.offset % 4 * 8});
}

CASE(a_device_without_byte_enables_fails_only_narrow_writes)
{
    for (unsigned width = 1; width <= 8; width *= 2) {
        struct window window = model_start(ignore_byte_enables);

        assert_int_equal(
            mismatch_write_and_find(&window, narrow_store(width), MODEL_KEY).bad_words != 0,
            width < 4);
    }
}

CASE(gaps_take_every_choice_of_words_and_spare_the_guards)
{
    struct window window = model_start(NULL);
    bool chosen[256] = {false};

    assert_int_equal(narrow_check_gaps(&window, MODEL_KEY).kind, MISMATCH_NONE);
    assert_int_equal(window_model.write_widths, 1 | 2 | 4 | 8);
    model_expect_counted();
    for (size_t block = 0; block < MODEL_BYTES / STORE_BLOCK_BYTES; block++) {
        unsigned choice = 0;

        for (size_t i = 0; i < STORE_BLOCK_WORDS; i++)
            choice |= model_holds(block * STORE_BLOCK_BYTES + 8 * i, MODEL_KEY) << i;
        chosen[choice] = true;
        assert_true(!choice || !window_is_guard(&window, block * STORE_BLOCK_BYTES));
    }
    assert_null(memchr(chosen, false, sizeof(chosen)));

    /* At this size, the last block's turn would be a choice of some words. */
    window = window_part(&window, 0, 4 * KIB);
    assert_int_equal(narrow_check_gaps(&window, MODEL_KEY).kind, MISMATCH_NONE);
    for (uint64_t offset = 4 * KIB - STORE_BLOCK_BYTES; offset < 4 * KIB; offset += 8)
        assert_true(model_holds(offset, ~MODEL_KEY));
}

CASE(a_write_that_spills_into_a_gap_shows)
{
    struct window window = model_start(ignore_byte_enables);

    assert_int_not_equal(narrow_check_gaps(&window, MODEL_KEY).kind, MISMATCH_NONE);
}

CASE(a_device_that_honours_barriers_keeps_the_later_write)
{
    struct window window = model_start(NULL);

    assert_null(order_overwrite(&window, store_block, MODEL_KEY).what);
    model_expect_counted();
}

CASE(each_barrier_that_has_no_effect_is_named)
{
    static const char *const names[] = {"a block outlasted the word", "a word outlasted the block",
                                        "a block outlasted the block"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct window window = model_start(NULL);

        /* Each pairing has two fences, and this is the first of them in the second block. */
        window_model.ignored_fence = 2 * (COUNT_OF(names) + i) + 1;

        struct order_fault fault = order_overwrite(&window, store_block, MODEL_KEY);
        assert_non_null(fault.what);
        assert_contains(fault.what, names[i]);
        assert_int_equal(fault.bar_offset, MODEL_BAR_OFFSET + STORE_BLOCK_BYTES + 8);
    }
}

CASE(a_read_that_overtakes_both_writes_shows)
{
    struct window window = model_start(model_discard);

    assert_contains(order_overwrite(&window, store_block, MODEL_KEY).what, "neither");
}

static struct window observed;
static unsigned early_flags;

static void land_and_observe(struct model_write write)
{
    uint32_t round;

    model_land(write);
    early_flags += order_observe(&observed, &round).what != NULL;
}

CASE(an_observer_sees_a_flag_early_only_if_the_barrier_fails)
{
    for (unsigned ignored = 0; ignored <= 3; ignored += 3) {
        observed = model_start(land_and_observe);
        memset(window_model.bytes, 0, sizeof(window_model.bytes));
        window_model.ignored_fence = ignored;
        early_flags = 0;
        for (uint32_t round = 1; round <= 3; round++)
            order_publish(&observed, store_block, round);
        assert_int_equal(early_flags != 0, ignored != 0);
        model_expect_counted();
    }
}

CASE(bursts_stay_in_the_window_and_the_rate_follows_the_device)
{
    static uint64_t image[MODEL_BYTES / 8];

    for (uint64_t burst = STORE_BLOCK_BYTES; burst <= MODEL_BYTES; burst *= 4) {
        struct window window = model_start(NULL);

        /* 8 bytes a millisecond, and the host's own time can only lower that. */
        window_model.write_ns = 1000000;
        window_draw(&window, MODEL_KEY, 0, image, sizeof(image));
        assert_in_range(timing_throughput(&window, store_block, image, burst), 0, 8);
        assert_true(model_holds(burst - 8, MODEL_KEY));
        model_expect_counted();
    }
    assert_int_equal(timing_rate(64, 1000), 64 * 1000);
}

/* Of each hundred reads, one takes 1 s and the others 2 s; twenty in all take 5 s. */
static uint64_t read_slowly(uint64_t offset, uint64_t value)
{
    uint64_t number = window_model.reads % TIMING_READS;

    (void)offset;
    host_clock_skew_ns += (number < 20 ? 5 : number % 100 == 50 ? 1 : 2) * UINT64_C(1000000000);
    return window_model.reads == 7 ? ~value : value;
}

CASE(latencies_are_ranked_and_each_read_is_checked)
{
    struct window window = model_start(NULL);

    window_fill(&window, store_block, MODEL_KEY, WINDOW_ASCENDING);
    window_model.distort = read_slowly;

    struct latency latency = timing_latency(&window, MODEL_KEY);
    const uint64_t second = UINT64_C(1000000000000);
    assert_int_equal((latency.minimum + second / 2) / second, 1);
    assert_int_equal((latency.median + second / 2) / second, 2);
    assert_int_equal((latency.percentile_99 + second / 2) / second, 5);
    assert_int_equal(latency.wrong_reads, 1);
    assert_int_equal(latency.mismatch.offset, MODEL_BAR_OFFSET + 6 * 37 * STORE_BLOCK_BYTES);
    assert_int_not_equal(latency.mismatch.kind, MISMATCH_NONE);
    model_expect_counted();
}

CASE(sequences_are_chosen_by_their_whole_names)
{
    static char *const refused[] = {"", ",", "loop,", ",loop", "loo", "loops", "loop,split"};
    unsigned set = 0;

    assert_int_equal(store_parse_names("single,loop", &set), OK);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_int_equal(store_parse_names(refused[i], &set), ERR_MALFORMED);
    assert_int_equal(set, 5);
}
