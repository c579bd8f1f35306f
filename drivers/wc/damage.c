#include "drivers/wc/damage.h"

#include <inttypes.h>
#include <string.h>

#include "arch/clock.h"
#include "arch/lib/random.h"

#define WORD_BYTES sizeof(uint64_t)

/* Unrelated data is this close to a word less than once in 10^13 times. */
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

static size_t first_bad_index(const struct damage *damage)
{
    return damage->offset / WORD_BYTES % STORE_BLOCK_WORDS;
}

static uint64_t block_offset(const struct damage *damage)
{
    return align_down(damage->offset, STORE_BLOCK_BYTES);
}

/* The pattern is one to one, so a word tells which offset it was written to. */
static void trace_word(struct damage *damage, const struct window *window, uint64_t key,
                       uint64_t offset, uint64_t word)
{
    uint64_t origin = random_unmix(word ^ key);

    if (damage->kind == DAMAGE_MISPLACED || !is_aligned(origin, WORD_BYTES) ||
        origin - window->bar_offset >= window->range.bytes || origin == window->bar_offset + offset)
        return;
    damage->kind = DAMAGE_MISPLACED;
    damage->written_to = origin;
    damage->found_at = window->bar_offset + offset;
}

static void scan_block(struct damage *damage, const struct window *window, uint64_t key,
                       damage_expectation *expect, uint64_t start)
{
    uint64_t expected[STORE_BLOCK_WORDS];
    uint64_t actual[STORE_BLOCK_WORDS];

    window_read_block(window, start, actual);
    damage->read_words += STORE_BLOCK_WORDS;
    for (size_t i = 0; i < STORE_BLOCK_WORDS; i++)
        expected[i] = expect(window, key, start + i * WORD_BYTES);
    for (size_t i = 0; i < STORE_BLOCK_WORDS; i++) {
        uint64_t offset = start + i * WORD_BYTES;

        if (actual[i] != expected[i] && !damage->bad_words++) {
            damage->offset = window->bar_offset + offset;
            damage->in_guard = window_is_guard(window, offset);
            damage->only_ones = true;
            damage->bad_bytes = differing_bytes(actual, expected);
            memcpy(damage->expected, expected, sizeof(expected));
            memcpy(damage->actual, actual, sizeof(actual));
        }
        if (actual[i] != expected[i])
            trace_word(damage, window, key, offset, actual[i]);
        damage->only_ones &= actual[i] == UINT64_MAX;
    }
}

/* Of the kinds, this finds only those that need no knowledge of the earlier contents. */
static struct damage scan(const struct window *window, uint64_t key, damage_expectation *expect)
{
    struct damage damage = {0};
    struct deadline deadline = {0};

    for (uint64_t start = 0; start < window->range.bytes && !damage.cut_short;
         start += STORE_BLOCK_BYTES) {
        bool was_intact = !damage.bad_words;

        scan_block(&damage, window, key, expect, start);
        if (!was_intact)
            damage.cut_short =
                start + STORE_BLOCK_BYTES < window->range.bytes && deadline_passed(deadline);
        else if (damage.bad_words)
            deadline = deadline_in_us(DAMAGE_PATIENCE_US);
    }
    if (damage.only_ones && damage.bad_words >= STORE_BLOCK_WORDS)
        damage.kind = DAMAGE_ALL_ONES;
    return damage;
}

static void classify(struct damage *damage, const uint64_t *before, bool before_is_certain)
{
    if (!damage->bad_words || damage->kind != DAMAGE_NONE)
        return;

    uint64_t changed_bytes = differing_bytes(damage->actual, before);
    size_t first = first_bad_index(damage);
    int flipped_bits = __builtin_popcountll(damage->actual[first] ^ damage->expected[first]);

    if (!changed_bytes)
        damage->kind = damage->bad_words == damage->read_words ? DAMAGE_REJECTED : DAMAGE_DROPPED;
    else if (!(changed_bytes & damage->bad_bytes))
        damage->kind = DAMAGE_TORN;
    else if (before_is_certain || flipped_bits <= MAX_FLIPPED_BITS)
        damage->kind = DAMAGE_CORRUPT;
    else
        damage->kind = DAMAGE_UNEXPLAINED;
}

static void classify_over_complement(struct damage *damage, uint64_t key, bool is_certain)
{
    uint64_t before[STORE_BLOCK_WORDS];

    for (size_t i = 0; i < STORE_BLOCK_WORDS; i++)
        before[i] = window_pattern(~key, block_offset(damage) + i * WORD_BYTES);
    classify(damage, before, is_certain);
}

struct damage damage_find_expecting(const struct window *window, uint64_t key,
                                    damage_expectation *expect)
{
    struct damage damage = scan(window, key, expect);

    classify_over_complement(&damage, key, false);
    return damage;
}

struct damage damage_find(const struct window *window, uint64_t key)
{
    return damage_find_expecting(window, key, whole_pattern);
}

/*
 * The first pass also reveals what a block holds if writes never reach it. The passes run in
 * opposite directions, so in one of them a stray write comes after the rightful one, and stays.
 */
struct damage damage_provoke(const struct window *window, store_function *store, uint64_t key)
{
    window_fill(window, store, ~key, WINDOW_ASCENDING);

    struct damage first = damage_find(window, ~key);
    if (first.kind == DAMAGE_ALL_ONES || first.kind == DAMAGE_MISPLACED)
        return first;
    window_fill(window, store, key, WINDOW_DESCENDING);

    struct damage second = scan(window, key, whole_pattern);
    if (second.kind != DAMAGE_NONE)
        return second;
    if (first.bad_words && (!second.bad_words || block_offset(&first) < block_offset(&second)))
        return first;
    if (first.bad_words && block_offset(&first) == block_offset(&second))
        classify(&second, first.actual, true);
    else
        classify_over_complement(&second, key, true);
    return second;
}

static void add_cause(struct message *text, const struct damage *damage)
{
    size_t first = first_bad_index(damage);

    switch (damage->kind) {
    case DAMAGE_NONE:
        break;
    case DAMAGE_ALL_ONES:
        message_add(text, "all ones: from there on, the device does not answer reads");
        break;
    case DAMAGE_REJECTED:
        message_add(text, "rejected: no write changed anything");
        break;
    case DAMAGE_DROPPED:
        message_add(text, "dropped: the block kept what it held before");
        break;
    case DAMAGE_TORN:
        message_add(text, "torn: the block's bytes in mask 0x%016" PRIx64 " kept what they held",
                    damage->bad_bytes);
        break;
    case DAMAGE_MISPLACED:
        message_add(text, "misplaced: the word written to 0x%" PRIx64 " is at 0x%" PRIx64,
                    damage->written_to, damage->found_at);
        break;
    case DAMAGE_CORRUPT:
        message_add(text, "corrupt: bits 0x%016" PRIx64 " are wrong",
                    damage->actual[first] ^ damage->expected[first]);
        break;
    case DAMAGE_UNEXPLAINED:
        message_add(text, "unexplained: lost or changed, over contents that were not known");
        break;
    }
}

struct message damage_describe(const struct damage *damage)
{
    struct message text = {0};
    size_t first = first_bad_index(damage);

    if (damage->kind == DAMAGE_NONE)
        return text;
    message_add(&text,
                "%s%" PRIu64 " words differ; the first is at offset 0x%" PRIx64
                "%s: expected 0x%016" PRIx64 ", actual 0x%016" PRIx64 "; ",
                damage->cut_short ? "at least " : "", damage->bad_words, damage->offset,
                damage->in_guard ? ", in a guard" : "", damage->expected[first],
                damage->actual[first]);
    add_cause(&text, damage);
    return text;
}
