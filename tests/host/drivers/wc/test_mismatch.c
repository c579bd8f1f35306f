/* Each way in which a window can go wrong gets its own name, and the right offset. */
#include "drivers/wc/mismatch.h"

#include "tests/host/drivers/wc/window_model.h"

#define LAST_BLOCK (MODEL_BYTES - STORE_BLOCK_BYTES)

static const uint64_t places[] = {0, STORE_BLOCK_BYTES, 0x4440, LAST_BLOCK - 64, LAST_BLOCK};

/* The block that goes wrong, where it strays to, and in which of the two passes. */
static uint64_t victim;
static uint64_t stray_target;
static unsigned bad_passes;

static bool is_victim(struct model_write write)
{
    /* A pass has two fences. */
    return align_down(write.offset, STORE_BLOCK_BYTES) == victim &&
           bad_passes & BIT((window_model.fences - 1) / 2);
}

static struct mismatch provoke(model_path *path, unsigned passes)
{
    struct window window = model_start(path);

    bad_passes = passes;
    window_model.drains_in_order = true;
    return mismatch_write_and_find(&window, store_block, MODEL_KEY);
}

static void expect_mismatch(struct mismatch mismatch, enum mismatch_kind kind, uint64_t offset,
                            const char *words)
{
    assert_contains(mismatch_describe(&mismatch).text, words);
    assert_int_equal(mismatch.kind, kind);
    assert_int_equal(mismatch.offset, MODEL_BAR_OFFSET + offset);
    assert_int_equal(mismatch.in_guard, offset < STORE_BLOCK_BYTES || offset >= LAST_BLOCK);
}

/* At each place: always, and only in the second pass. */
static void expect_everywhere(model_path *path, enum mismatch_kind kind, uint64_t offset_in_block,
                              uint64_t bad_words, const char *words)
{
    for (size_t i = 0; i < 2 * COUNT_OF(places); i++) {
        victim = places[i / 2];

        struct mismatch mismatch = provoke(path, 2 + i % 2);
        expect_mismatch(mismatch, kind, victim + offset_in_block, words);
        assert_int_equal(mismatch.bad_words, bad_words);
    }
}

CASE(a_sound_window_has_no_mismatch_and_ends_up_with_the_pattern)
{
    struct mismatch mismatch = provoke(NULL, 0);

    assert_int_equal(mismatch.kind, MISMATCH_NONE);
    assert_string_equal(mismatch_describe(&mismatch).text, "");
    model_expect_pattern(MODEL_KEY);
    model_expect_counted();
}

static void drop(struct model_write write)
{
    if (!is_victim(write))
        model_land(write);
}

CASE(a_dropped_block)
{
    expect_everywhere(drop, MISMATCH_DROPPED, 0, 8, "dropped");
}

CASE(a_loss_over_unknown_contents_gets_no_more_than_can_be_known)
{
    victim = 0x4440;
    expect_mismatch(provoke(drop, 1), MISMATCH_UNEXPLAINED, victim, "not known");
}

static void lose_second_half(struct model_write write)
{
    if (!is_victim(write) || write.offset % STORE_BLOCK_BYTES < 32)
        model_land(write);
}

static void lose_upper_halves(struct model_write write)
{
    write.bytes = is_victim(write) ? 4 : write.bytes;
    model_land(write);
}

CASE(a_torn_block)
{
    expect_everywhere(lose_second_half, MISMATCH_TORN, 32, 4, "mask 0xffffffff00000000");
    expect_everywhere(lose_upper_halves, MISMATCH_TORN, 0, 8, "mask 0xf0f0f0f0f0f0f0f0");
}

static void flip_a_bit(struct model_write write)
{
    write.value ^= is_victim(write) && write.offset % STORE_BLOCK_BYTES == 16 ? BIT(37) : 0;
    model_land(write);
}

static void scramble(struct model_write write)
{
    write.value = is_victim(write) ? __builtin_bswap64(write.value) : write.value;
    model_land(write);
}

CASE(a_corrupt_word)
{
    expect_everywhere(flip_a_bit, MISMATCH_CORRUPT, 16, 1, "bits 0x0000002000000000 are wrong");
    expect_mismatch(provoke(flip_a_bit, 1), MISMATCH_CORRUPT, victim + 16, "corrupt");
    expect_everywhere(scramble, MISMATCH_CORRUPT, 0, 8, "corrupt");
}

static void divert(struct model_write write)
{
    write.offset += is_victim(write) ? stray_target - victim : 0;
    model_land(write);
}

static void duplicate(struct model_write write)
{
    model_land(write);
    divert(write);
}

/* A write that strays from a guard is covered by the rightful one, and shows as dropped. */
CASE(a_misplaced_block_is_traced_in_either_direction_and_into_the_guards)
{
    for (size_t i = 0; i < 2 * COUNT_OF(places); i++) {
        victim = 0x8000;
        stray_target = places[i / 2];

        struct mismatch mismatch = provoke(i % 2 ? divert : duplicate, 3);
        expect_mismatch(mismatch, MISMATCH_MISPLACED,
                        i % 2 ? min_u64(victim, stray_target) : stray_target,
                        "misplaced: the word written to 0x38000 is at");
        assert_int_equal(mismatch.found_at, MODEL_BAR_OFFSET + stray_target);
    }
}

static void lose_an_address_bit(struct model_write write)
{
    write.offset &= ~BIT(12);
    model_land(write);
}

static uint64_t read_without_that_bit(uint64_t offset, uint64_t value)
{
    memcpy(&value, window_model.bytes + (offset & ~BIT(12)), sizeof(value));
    return value;
}

CASE(addresses_that_alias_show_as_misplaced)
{
    struct window window = model_start(lose_an_address_bit);

    window_model.distort = read_without_that_bit;

    struct mismatch mismatch = mismatch_write_and_find(&window, store_block, MODEL_KEY);
    assert_int_equal(mismatch.kind, MISMATCH_MISPLACED);
    assert_int_equal(mismatch.written_to ^ mismatch.found_at, BIT(12));
}

CASE(a_bar_that_rejects_writes_fails_even_if_it_holds_the_pattern)
{
    struct window window = model_start(model_discard);

    expect_mismatch(mismatch_write_and_find(&window, store_block, MODEL_KEY), MISMATCH_REJECTED, 0,
                    "rejected");
    window_model.path = model_land;
    window_fill(&window, store_block, MODEL_KEY, WINDOW_ASCENDING);
    window_model.path = model_discard;
    expect_mismatch(mismatch_write_and_find(&window, store_block, MODEL_KEY), MISMATCH_REJECTED, 0,
                    "8192 words differ");
}

#define COMPLETION_TIMEOUT_US 50000

static uint64_t time_out(uint64_t offset, uint64_t value)
{
    if (offset < victim)
        return value;
    host_clock_skew_ns += COMPLETION_TIMEOUT_US * 1000;
    return UINT64_MAX;
}

CASE(a_device_that_stops_answering_is_given_up_in_bounded_time)
{
    for (victim = 0; victim <= 0x4440; victim += 0x4440) {
        struct window window = model_start(NULL);

        window_model.distort = time_out;

        struct mismatch mismatch = mismatch_write_and_find(&window, store_block, MODEL_KEY);
        expect_mismatch(mismatch, MISMATCH_ALL_ONES, victim, "all ones");
        assert_contains(mismatch_describe(&mismatch).text, "at least ");
        assert_in_range(window_model.reads - victim / 8, 1,
                        MISMATCH_SCAN_LIMIT_US / COMPLETION_TIMEOUT_US + 2 * STORE_BLOCK_WORDS);
    }
}

CASE(a_block_that_kept_its_ones_is_no_dead_device)
{
    struct window window = model_start(drop);

    victim = 0x4440;
    bad_passes = 3;
    memset(window_model.bytes, 0xff, sizeof(window_model.bytes));
    expect_mismatch(mismatch_write_and_find(&window, store_block, MODEL_KEY), MISMATCH_DROPPED,
                    victim, "dropped");
}

CASE(mismatch_to_any_word_is_counted_and_the_first_is_described)
{
    struct window whole = model_start(NULL);
    struct window window = window_part(&whole, 0, 4 * KIB);

    window_fill(&window, store_block, MODEL_KEY, WINDOW_ASCENDING);
    for (uint64_t count = 1, offset = 4 * KIB - 8; offset < 4 * KIB; count++, offset -= 8) {
        window_model.bytes[offset + count % 8] ^= 1;

        struct mismatch mismatch = mismatch_find(&window, MODEL_KEY);
        assert_int_equal(mismatch.bad_words, count);
        assert_int_equal(mismatch.offset, MODEL_BAR_OFFSET + offset);
        assert_int_equal(mismatch.kind, MISMATCH_CORRUPT);
    }
}
