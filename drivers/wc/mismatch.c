#include "drivers/wc/mismatch.h"

#include <inttypes.h>
#include <string.h>

#include "arch/clock.h"
#include "arch/lib/random.h"

#define WORD_BYTES sizeof(uint64_t)

/*
 * A word this close to the expected one has flipped bits. Unrelated data comes this close less than
 * once in 10^13 times.
 */
#define MAX_FLIPPED_BITS 4

static uint64_t whole_pattern(const struct window *window, uint64_t key, uint64_t offset)
{
    return window_pattern(key, window->bar_offset + offset);
}

static uint64_t differing_bytes(const uint64_t *one, const uint64_t *other)
{
    uint64_t mask = 0;

    for (unsigned i = 0; i < STORE_BLOCK_BYTES; i++)
        mask |= ((const uint8_t *)one)[i] != ((const uint8_t *)other)[i] ? BIT(i) : 0;
    return mask;
}

static size_t first_bad_index(const struct mismatch *mismatch)
{
    return mismatch->offset / WORD_BYTES % STORE_BLOCK_WORDS;
}

static uint64_t block_offset(const struct mismatch *mismatch)
{
    return align_down(mismatch->offset, STORE_BLOCK_BYTES);
}

/* The pattern is one to one, so a word tells which offset it was written to. */
static void trace_word(struct mismatch *mismatch, const struct window *window, uint64_t key,
                       uint64_t offset, uint64_t word)
{
    uint64_t origin = random_unmix(word ^ key);

    if (mismatch->kind == MISMATCH_MISPLACED || !is_aligned(origin, WORD_BYTES) ||
        origin - window->bar_offset >= window->range.bytes || origin == window->bar_offset + offset)
        return;
    mismatch->kind = MISMATCH_MISPLACED;
    mismatch->written_to = origin;
    mismatch->found_at = window->bar_offset + offset;
}

static void scan_block(struct mismatch *mismatch, const struct window *window, uint64_t key,
                       mismatch_expectation *expect, const uint64_t *copy, uint64_t start)
{
    uint64_t expected[STORE_BLOCK_WORDS];
    uint64_t actual[STORE_BLOCK_WORDS];

    if (copy)
        memcpy(actual, copy + start / WORD_BYTES, sizeof(actual));
    else
        window_read_block(window, start, actual);
    mismatch->read_words += STORE_BLOCK_WORDS;
    for (size_t i = 0; i < STORE_BLOCK_WORDS; i++)
        expected[i] = expect(window, key, start + i * WORD_BYTES);
    for (size_t i = 0; i < STORE_BLOCK_WORDS; i++) {
        uint64_t offset = start + i * WORD_BYTES;

        if (actual[i] != expected[i] && !mismatch->bad_words++) {
            mismatch->offset = window->bar_offset + offset;
            mismatch->in_guard = window_is_guard(window, offset);
            mismatch->only_ones = true;
            mismatch->bad_bytes = differing_bytes(actual, expected);
            memcpy(mismatch->expected, expected, sizeof(expected));
            memcpy(mismatch->actual, actual, sizeof(actual));
        }
        if (actual[i] != expected[i])
            trace_word(mismatch, window, key, offset, actual[i]);
        mismatch->only_ones &= actual[i] == UINT64_MAX;
    }
}

/*
 * Finds only the kinds of mismatch that need no knowledge of the window's earlier contents. It
 * reads the copy if there is one, and otherwise the window.
 */
static struct mismatch scan(const struct window *window, uint64_t key, mismatch_expectation *expect,
                            const uint64_t *copy)
{
    struct mismatch mismatch = {0};
    struct deadline deadline = {0};

    for (uint64_t start = 0; start < window->range.bytes && !mismatch.cut_short;
         start += STORE_BLOCK_BYTES) {
        bool was_intact = !mismatch.bad_words;

        scan_block(&mismatch, window, key, expect, copy, start);
        if (!was_intact)
            mismatch.cut_short =
                start + STORE_BLOCK_BYTES < window->range.bytes && deadline_passed(deadline);
        else if (mismatch.bad_words)
            deadline = deadline_in_us(MISMATCH_SCAN_LIMIT_US);
    }
    if (mismatch.only_ones && mismatch.bad_words >= STORE_BLOCK_WORDS)
        mismatch.kind = MISMATCH_ALL_ONES;
    return mismatch;
}

static void classify(struct mismatch *mismatch, const uint64_t *before, bool before_is_certain)
{
    if (!mismatch->bad_words || mismatch->kind != MISMATCH_NONE)
        return;

    uint64_t changed_bytes = differing_bytes(mismatch->actual, before);
    size_t first = first_bad_index(mismatch);
    int flipped_bits = __builtin_popcountll(mismatch->actual[first] ^ mismatch->expected[first]);

    if (!changed_bytes)
        mismatch->kind =
            mismatch->bad_words == mismatch->read_words ? MISMATCH_REJECTED : MISMATCH_DROPPED;
    else if (!(changed_bytes & mismatch->bad_bytes))
        mismatch->kind = MISMATCH_TORN;
    else if (before_is_certain || flipped_bits <= MAX_FLIPPED_BITS)
        mismatch->kind = MISMATCH_CORRUPT;
    else
        mismatch->kind = MISMATCH_UNEXPLAINED;
}

static void classify_over_complement(struct mismatch *mismatch, uint64_t key, bool is_certain)
{
    uint64_t before[STORE_BLOCK_WORDS];

    for (size_t i = 0; i < STORE_BLOCK_WORDS; i++)
        before[i] = window_pattern(~key, block_offset(mismatch) + i * WORD_BYTES);
    classify(mismatch, before, is_certain);
}

struct mismatch mismatch_find_expecting(const struct window *window, uint64_t key,
                                        mismatch_expectation *expect)
{
    struct mismatch mismatch = scan(window, key, expect, NULL);

    classify_over_complement(&mismatch, key, false);
    return mismatch;
}

struct mismatch mismatch_find(const struct window *window, uint64_t key)
{
    return mismatch_find_expecting(window, key, whole_pattern);
}

struct mismatch mismatch_find_in_copy(const struct window *window, uint64_t key,
                                      const uint64_t *copy)
{
    struct mismatch loaded = scan(window, key, whole_pattern, copy);
    if (!loaded.bad_words)
        return loaded;

    struct mismatch held = mismatch_find(window, key);
    if (held.kind != MISMATCH_NONE)
        return held;

    size_t first = first_bad_index(&loaded);
    if (loaded.actual[first] == ~loaded.expected[first])
        loaded.kind = MISMATCH_STALE;
    else if (loaded.kind != MISMATCH_MISPLACED)
        loaded.kind = MISMATCH_CORRUPT;
    loaded.in_guard = false;
    return loaded;
}

struct mismatch mismatch_of_part(struct mismatch mismatch)
{
    mismatch.in_guard = false;
    mismatch.cut_short = true;
    if (mismatch.kind == MISMATCH_REJECTED)
        mismatch.kind = MISMATCH_DROPPED;
    return mismatch;
}

/*
 * The first pass also reveals what a block holds if writes never reach it. The passes run in
 * opposite directions, so in one of them a stray write comes after the rightful one, and stays.
 */
struct mismatch mismatch_write_and_find(const struct window *window, store_function *store,
                                        uint64_t key)
{
    window_fill(window, store, ~key, WINDOW_ASCENDING);

    struct mismatch first = mismatch_find(window, ~key);
    if (first.kind == MISMATCH_ALL_ONES || first.kind == MISMATCH_MISPLACED)
        return first;
    window_fill(window, store, key, WINDOW_DESCENDING);

    struct mismatch second = scan(window, key, whole_pattern, NULL);
    if (second.kind != MISMATCH_NONE)
        return second;
    if (first.bad_words && (!second.bad_words || block_offset(&first) < block_offset(&second)))
        return first;
    if (first.bad_words && block_offset(&first) == block_offset(&second))
        classify(&second, first.actual, true);
    else
        classify_over_complement(&second, key, true);
    return second;
}

static void add_cause(struct message *text, const struct mismatch *mismatch)
{
    size_t first = first_bad_index(mismatch);

    switch (mismatch->kind) {
    case MISMATCH_NONE:
        break;
    case MISMATCH_ALL_ONES:
        message_add(text, "all ones: from there on, the device does not answer reads");
        break;
    case MISMATCH_REJECTED:
        message_add(text, "rejected: no write changed anything");
        break;
    case MISMATCH_DROPPED:
        message_add(text, "dropped: the block kept what it held before");
        break;
    case MISMATCH_TORN:
        message_add(text, "torn: the block's bytes in mask 0x%016" PRIx64 " kept what they held",
                    mismatch->bad_bytes);
        break;
    case MISMATCH_MISPLACED:
        message_add(text, "misplaced: the word written to 0x%" PRIx64 " is at 0x%" PRIx64,
                    mismatch->written_to, mismatch->found_at);
        break;
    case MISMATCH_CORRUPT:
        message_add(text, "corrupt: bits 0x%016" PRIx64 " are wrong",
                    mismatch->actual[first] ^ mismatch->expected[first]);
        break;
    case MISMATCH_STALE:
        message_add(text, "stale: the load gave old data, although the device holds the new");
        break;
    case MISMATCH_UNEXPLAINED:
        message_add(text, "unexplained: lost or changed, over contents that were not known");
        break;
    }
}

struct message mismatch_describe(const struct mismatch *mismatch)
{
    struct message text = {0};
    size_t first = first_bad_index(mismatch);

    if (mismatch->kind == MISMATCH_NONE)
        return text;
    message_add(&text,
                "%s%" PRIu64 " words differ; the first is at offset 0x%" PRIx64
                "%s: expected 0x%016" PRIx64 ", actual 0x%016" PRIx64 "; ",
                mismatch->cut_short ? "at least " : "", mismatch->bad_words, mismatch->offset,
                mismatch->in_guard ? ", in a guard" : "", mismatch->expected[first],
                mismatch->actual[first]);
    add_cause(&text, mismatch);
    return text;
}
