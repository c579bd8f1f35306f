#include "drivers/wc/diagnosis.h"

#include <inttypes.h>

#include "arch/lib/random.h"

#define WORD_BYTES sizeof(uint64_t)
#define MOST_FLIPPED_BITS 16 /* unrelated data differs in about 32 */

struct wrong_word {
    uint64_t offset, expected, actual;
    const uint64_t *before; /* may be NULL */
};

struct block examination_draw(const struct examination *exam, uint64_t key, uint64_t offset)
{
    struct block block;

    window_draw(exam->window, key, offset, block.words, sizeof(block.words));
    return block;
}

void examination_write(const struct examination *exam, uint64_t offset, const struct block *block)
{
    exam->store(vaddr_add(exam->window->start, offset), block->words);
    window_count(exam->window, STATS_WRITE, 1, sizeof(*block));
}

static uint64_t read_word(const struct examination *exam, uint64_t offset)
{
    struct block block;

    /* Orders every earlier write before these reads. */
    store_fence();
    window_read_block(exam->window, align_down(offset, STORE_BLOCK_BYTES), block.words);
    return block.words[offset % STORE_BLOCK_BYTES / WORD_BYTES];
}

/* Writes the key's pattern to the block around the word, and gives that word. */
static uint64_t write_around(const struct examination *exam, uint64_t key, uint64_t offset)
{
    struct block block = examination_draw(exam, key, align_down(offset, STORE_BLOCK_BYTES));

    examination_write(exam, align_down(offset, STORE_BLOCK_BYTES), &block);
    /* Orders this block before the next, which may reach the same cells. */
    store_fence();
    return block.words[offset % STORE_BLOCK_BYTES / WORD_BYTES];
}

static void add_bits(struct message *text, const char *kind, uint64_t bits, const char *singular,
                     const char *plural)
{
    unsigned low = (unsigned)__builtin_ctzll(bits), high = 63U - (unsigned)__builtin_clzll(bits);

    if (low == high)
        message_add(text, "%s bit %u %s", kind, low, singular);
    else if (bits == (BIT(low) | BIT(high)))
        message_add(text, "%s bits %u and %u %s", kind, low, high, plural);
    else
        message_add(text, "%s bits 0x%" PRIx64 " %s", kind, bits, plural);
}

static bool are_one_cell(const struct examination *exam, uint64_t one, uint64_t other)
{
    uint64_t first = write_around(exam, exam->key, one);
    uint64_t second = write_around(exam, exam->key, other);

    return read_word(exam, one) == second || read_word(exam, other) == first;
}

/* The pattern is one to one, so a word tells which offset it was written to. */
static bool blame_address(struct examination *exam, const struct wrong_word *word, uint64_t key)
{
    const struct window *window = exam->window;
    uint64_t own = window->bar_offset + word->offset, origin = random_unmix(word->actual ^ key);

    if (origin == own || !is_aligned(origin, WORD_BYTES) ||
        origin - window->bar_offset >= window->range.bytes)
        return false;
    if (are_one_cell(exam, word->offset, origin - window->bar_offset))
        add_bits(&exam->fault, "address", origin ^ own, "is ignored", "are confused");
    else
        message_add(&exam->fault, "a write went astray");
    message_add(&exam->fault, ": the word written to 0x%" PRIx64 " is at this offset", origin);
    return true;
}

/* The bits that keep their value while the word is written with a value and its complement. */
static uint64_t stuck_bits(const struct examination *exam, uint64_t offset)
{
    write_around(exam, exam->key, offset);
    write_around(exam, ~exam->key, offset);

    uint64_t first = read_word(exam, offset);
    write_around(exam, exam->key, offset);
    return ~(first ^ read_word(exam, offset));
}

static bool blame_cell(struct examination *exam, const struct wrong_word *word)
{
    uint64_t stuck = stuck_bits(exam, word->offset), bytes = exam->window->range.bytes;

    if (!(stuck & (word->actual ^ word->expected)))
        return false;

    uint64_t elsewhere = (word->offset + align_up(bytes / 2, STORE_BLOCK_BYTES)) % bytes;
    const char *where = (stuck_bits(exam, elsewhere) & stuck) == stuck
                            ? "at this offset and at others"
                            : "at this offset";

    if (stuck != UINT64_MAX)
        add_bits(&exam->fault, "data", stuck, "is stuck", "are stuck");
    else if (word->actual == UINT64_MAX)
        message_add(&exam->fault, "the device does not answer: reads give all ones");
    else
        message_add(&exam->fault, "writes are rejected");
    message_add(&exam->fault, " %s", where);
    return true;
}

/* Whether each wrong byte is an old one. One flipped bit can look so by chance. */
static bool is_torn(const struct wrong_word *word)
{
    uint64_t wrong = word->actual ^ word->expected;

    for (unsigned shift = 0; shift < 64; shift += 8) {
        if ((uint8_t)(wrong >> shift) && (uint8_t)((word->actual ^ *word->before) >> shift))
            return false;
    }
    return __builtin_popcountll(wrong) > 1;
}

static void diagnose(struct examination *exam, const struct wrong_word *word)
{
    uint64_t wrong = word->actual ^ word->expected;

    if (read_word(exam, word->offset) == word->expected) {
        add_bits(&exam->fault, "data", wrong, "was", "were");
        message_add(&exam->fault, " wrong in one read, and right in the next");
    } else if (blame_address(exam, word, exam->key) || blame_address(exam, word, ~exam->key) ||
               blame_cell(exam, word)) {
        return;
    } else if (word->before && word->actual == *word->before) {
        message_add(&exam->fault, "a write was lost, and the word kept its old value");
    } else if (word->before && is_torn(word)) {
        message_add(&exam->fault, "a write was torn, and some bytes kept their old values");
    } else if (__builtin_popcountll(wrong) > MOST_FLIPPED_BITS) {
        message_add(&exam->fault, "a write was lost or overwritten, and the word holds other data");
    } else {
        add_bits(&exam->fault, "data", wrong, "is wrong", "are wrong");
    }
}

bool examination_check(struct examination *exam, uint64_t offset, const struct block *expected,
                       const struct block *before)
{
    struct block actual;

    window_read_block(exam->window, offset, actual.words);
    for (size_t i = 0; i < STORE_BLOCK_WORDS; i++) {
        if (actual.words[i] == expected->words[i])
            continue;

        struct wrong_word word = {offset + i * WORD_BYTES, expected->words[i], actual.words[i],
                                  before ? &before->words[i] : NULL};

        diagnose(exam, &word);
        message_add(
            &exam->fault,
            ", with %s; offset 0x%" PRIx64 ": expected 0x%016" PRIx64 ", actual 0x%016" PRIx64,
            exam->pattern, exam->window->bar_offset + word.offset, word.expected, word.actual);
        return false;
    }
    return true;
}
