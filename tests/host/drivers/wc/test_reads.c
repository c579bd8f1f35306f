/* Timed reads through a modelled streaming buffer, and through loads that go wrong. */
#include "drivers/wc/reads.h"
#include "tests/host/drivers/wc/window_model.h"

#define AMPLE_US UINT64_C(1000000000000)

static _Alignas(STORE_BLOCK_BYTES) uint64_t copy[MODEL_BYTES / 8];

/* It is not snooped. It holds a block until all of that is read, or until a fence. */
static struct buffer {
    bool ignores_fences;
    vaddr_t address;
    unsigned filled_at_fence;
    uint64_t words[STORE_BLOCK_WORDS];
} buffer;

static uint64_t block_ns;
static void (*spoil)(uint64_t *words, size_t count);

static void begin_block(vaddr_t source)
{
    if (buffer.address.value == source.value &&
        (buffer.ignores_fences || buffer.filled_at_fence == window_model.fences))
        return;
    for (size_t i = 0; i < STORE_BLOCK_WORDS; i++)
        buffer.words[i] = mmio_read64(vaddr_add(source, 8 * i));
    buffer.address = source;
    buffer.filled_at_fence = window_model.fences;
    host_clock_skew_ns += block_ns;
}

static void stream(void *destination, vaddr_t source, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += STORE_BLOCK_BYTES) {
        begin_block(vaddr_add(source, offset));
        memcpy((char *)destination + offset, buffer.words, STORE_BLOCK_BYTES);
        buffer.address = vaddr(0);
    }
    if (spoil)
        spoil(destination, bytes / 8);
}

static const struct load_sequence streaming = {"stream", stream, .begin_block = begin_block};

static int start(void **state)
{
    (void)state;
    buffer = (struct buffer){0};
    block_ns = 0;
    spoil = NULL;
    return 0;
}

static struct reads measure(model_path *path, uint64_t budget_us)
{
    struct window window = model_start(path);

    return reads_measure(&window, &streaming, MODEL_KEY, copy, budget_us);
}

CASE(a_sound_load_reads_the_whole_window_and_leaves_the_pattern)
{
    /* 64 bytes in 16 ms, and the host's own time can only lower that. */
    block_ns = 16000000;

    struct reads reads = measure(NULL, AMPLE_US);
    assert_int_equal(reads.mismatch.kind, MISMATCH_NONE);
    assert_int_equal(reads.bytes, MODEL_BYTES);
    assert_in_range(reads.rate, 2, 4);
    model_expect_pattern(MODEL_KEY);
}

CASE(a_slow_device_is_read_only_as_far_as_the_budget_goes)
{
    uint64_t start_ns = host_clock_skew_ns;

    block_ns = 1000000000;

    struct reads reads = measure(NULL, 100000000);
    assert_int_equal(reads.mismatch.kind, MISMATCH_NONE);
    assert_in_range(reads.bytes, 4 * STORE_BLOCK_BYTES, 25 * STORE_BLOCK_BYTES);
    assert_in_range(host_clock_skew_ns - start_ns, 0, 100 * block_ns);
    assert_int_equal(measure(NULL, 0).bytes, STORE_BLOCK_BYTES);
}

CASE(a_buffer_that_outlives_a_fence_is_called_stale)
{
    buffer.ignores_fences = true;

    struct reads reads = measure(NULL, AMPLE_US);
    assert_int_equal(reads.mismatch.kind, MISMATCH_STALE);
    assert_int_equal(reads.rate, 0);
    assert_contains(mismatch_describe(&reads.mismatch).text, "offset 0x30000: expected");
}

static void flip_a_bit_of_the_last_word(uint64_t *words, size_t count)
{
    if (count == MODEL_BYTES / 8)
        words[count - 1] ^= BIT(9);
}

static void repeat_the_first_half(uint64_t *words, size_t count)
{
    (void)count;
    memcpy(words + 4, words, 32);
}

static void give_all_ones(uint64_t *words, size_t count)
{
    memset(words, 0xff, 8 * count);
}

CASE(a_wrong_load_is_diagnosed_and_the_device_is_not_blamed)
{
    static const struct {
        void (*spoil)(uint64_t *words, size_t count);
        const char *says;
    } cases[] = {
        {flip_a_bit_of_the_last_word, "corrupt: bits 0x0000000000000200 are wrong"},
        {repeat_the_first_half, "misplaced: the word written to 0x30000 is at 0x30020"},
        {give_all_ones, "actual 0xffffffffffffffff; corrupt"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        spoil = cases[i].spoil;

        struct reads reads = measure(NULL, AMPLE_US);
        struct message text = mismatch_describe(&reads.mismatch);
        assert_contains(text.text, cases[i].says);
    }
}

static void lose_writes_after_a_while(struct model_write write)
{
    if (window_model.fences < 10)
        model_land(write);
}

CASE(a_lost_write_is_not_blamed_on_the_load)
{
    assert_int_equal(measure(lose_writes_after_a_while, AMPLE_US).mismatch.kind, MISMATCH_REJECTED);
}

FIXTURE(.setup = start);
