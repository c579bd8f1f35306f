#include "drivers/wc/window.h"

#include "arch/io.h"
#include "tests/host/expect.h"

#define BAR_BASE UINT64_C(0x8000000000)
#define PAGE_BYTES (4 * KIB)
#define WORDS (PAGE_BYTES / 8)
#define KEY UINT64_C(0x0123456789abcdef)

static const struct window window = {
    .range = {{BAR_BASE + 0x3000}, PAGE_BYTES}, .bar_offset = 0x3000, .start = {0x40000000}};

/* A device behind a write-combining buffer, which only a fence drains, and in reverse order. */
static struct fake_device {
    struct host_io io;
    uint64_t words[WORDS];
    struct {
        size_t index;
        uint64_t value;
    } pending[WORDS];
    size_t pending_count;
    size_t writes;
    size_t stray_source; /* unless 0, a write to this word lands on the first one too */
} device;

static size_t index_of(uint64_t address, unsigned bytes)
{
    assert_int_equal(bytes, 8);
    assert_in_range(address, window.start.value, window.start.value + PAGE_BYTES - 8);
    return (address - window.start.value) / 8;
}

static uint64_t read_word(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    (void)io;
    assert_false(port);
    return device.words[index_of(address, bytes)];
}

static void write_word(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                       uint64_t value)
{
    (void)io;
    assert_false(port);
    assert_true(device.writes++ < WORDS);
    device.pending[device.pending_count].index = index_of(address, bytes);
    device.pending[device.pending_count++].value = value;
}

static void drain(struct host_io *io)
{
    (void)io;
    while (device.pending_count) {
        size_t index = device.pending[--device.pending_count].index;

        device.words[index] = device.pending[device.pending_count].value;
        if (index && index == device.stray_source)
            device.words[0] = device.words[index];
    }
}

static void fill_new_device(size_t stray_source)
{
    device =
        (struct fake_device){.io = {read_word, write_word, drain}, .stray_source = stray_source};
    host_io = &device.io;
    window_fill(&window, KEY);
}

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
                              .range = {paddr(BAR_BASE + cases[i].offset), cases[i].bytes}};
        struct window fitted;
        enum error error = window_fit(&fitted, &grant, cases[i].page_bytes, MIB);

        assert_int_equal(error, cases[i].expected_bytes ? OK : ERR_RANGE);
        if (error != OK)
            continue;
        assert_int_equal(fitted.bar_offset, cases[i].expected_offset);
        assert_int_equal(fitted.range.base.value, BAR_BASE + cases[i].expected_offset);
        assert_int_equal(fitted.range.bytes, cases[i].expected_bytes);
    }
}

CASE(the_pattern_is_splitmix64s_first_output_under_the_key)
{
    assert_int_equal(window_pattern(KEY, 0x9e3779b97f4a7c15), 0xe220a8397b1dcdaf ^ KEY);
}

CASE(a_fill_writes_each_word_once_and_leaves_nothing_in_flight)
{
    fill_new_device(0);
    assert_int_equal(device.writes, WORDS);
    for (size_t i = 0; i < WORDS; i++)
        assert_int_equal(device.words[i], window_pattern(KEY, window.bar_offset + 8 * i));
    assert_int_equal(window_verify(&window, KEY).bad_words, 0);
    assert_int_equal(window_verify(&window, ~KEY).bad_words, WORDS);
}

CASE(a_stray_write_to_a_guard_is_not_covered_up)
{
    fill_new_device(WORDS / 2);
    assert_true(window_verify(&window, KEY).in_guard);
}

CASE(damage_to_any_word_is_counted_and_the_first_is_described)
{
    fill_new_device(0);
    for (size_t i = WORDS; i-- > 0;) {
        uint64_t good = device.words[i];

        device.words[i] ^= BIT(i % 64);

        struct window_damage damage = window_verify(&window, KEY);
        assert_int_equal(damage.bad_words, WORDS - i);
        assert_int_equal(damage.bar_offset, window.bar_offset + 8 * i);
        assert_int_equal(damage.expected, good);
        assert_int_equal(damage.actual, device.words[i]);
        assert_int_equal(damage.in_guard, i < 8 || i >= WORDS - 8);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_is_the_whole_pages_within_the_grant),
        cmocka_unit_test(the_pattern_is_splitmix64s_first_output_under_the_key),
        cmocka_unit_test(a_fill_writes_each_word_once_and_leaves_nothing_in_flight),
        cmocka_unit_test(a_stray_write_to_a_guard_is_not_covered_up),
        cmocka_unit_test(damage_to_any_word_is_counted_and_the_first_is_described),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
