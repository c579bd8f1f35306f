#include "drivers/wc/patterns.h"

#include "arch/lib/random.h"

#define BLOCK_SHIFT 6
#define LONGEST_WORD_RUN BIT(17)
#define LONGEST_BLOCK_RUN BIT(13)

/* Finds pairs of blocks that differ in one address bit, from each end of the window. */
static size_t list_places(const struct window *window, uint64_t places[4 * 64], uint64_t *lines)
{
    uint64_t first = window->bar_offset, last = first + window->range.bytes - STORE_BLOCK_BYTES;
    size_t count = 0;

    *lines = BITS(BLOCK_SHIFT - 1, 3);
    for (unsigned bit = BLOCK_SHIFT; bit < 63 && BIT(bit) <= last; bit++) {
        uint64_t low = first & BIT(bit) ? align_up(first, BIT(bit + 1)) : first;
        uint64_t high = last & BIT(bit) ? last : align_down(last, BIT(bit + 1)) - STORE_BLOCK_BYTES;

        if (low + BIT(bit) > last)
            continue;
        *lines |= BIT(bit);
        places[count++] = low - first;
        places[count++] = low + BIT(bit) - first;
        places[count++] = high - first;
        places[count++] = high - BIT(bit) - first;
    }
    return count;
}

bool patterns_address_lines(struct examination *exam, uint64_t *lines)
{
    uint64_t places[4 * 64];
    size_t count = list_places(exam->window, places, lines);

    exam->pattern = "a bit walking through the address";
    for (unsigned pass = 0; pass < 2; pass++) {
        uint64_t key = pass ? exam->key : ~exam->key;

        for (size_t i = 0; i < count; i++) {
            uint64_t offset = places[pass ? count - 1 - i : i];
            struct block block = examination_draw(exam, key, offset);

            examination_write(exam, offset, &block);
            /* Orders this block before the next, and the last before the reads. */
            store_fence();
        }
        for (size_t i = 0; i < count; i++) {
            struct block block = examination_draw(exam, key, places[i]);
            struct block before = examination_draw(exam, ~key, places[i]);

            if (!examination_check(exam, places[i], &block, pass ? &before : NULL))
                return false;
        }
    }
    return true;
}

/* Over a page, each bit comes up in each word of the block. */
static uint64_t walk(uint64_t index, unsigned unused)
{
    (void)unused;
    return BIT((index / STORE_BLOCK_WORDS + index % STORE_BLOCK_WORDS) % 64);
}

/* A bus of that width sees all its lines switch on every beat. */
static uint64_t switch_all(uint64_t index, unsigned bus_bytes)
{
    if (bus_bytes < sizeof(uint64_t))
        return UINT32_MAX;
    return index * sizeof(uint64_t) / bus_bytes % 2 ? UINT64_MAX : 0;
}

static uint64_t switch_against_one(uint64_t index, unsigned bus_bytes)
{
    return switch_all(index, bus_bytes) ^ BIT(index / STORE_BLOCK_WORDS % 64);
}

static uint64_t switch_around_one(uint64_t index, unsigned bus_bytes)
{
    return switch_all(index, bus_bytes) & ~BIT(index / STORE_BLOCK_WORDS % 64);
}

static uint64_t switch_neighbours(uint64_t index, unsigned bus_bytes)
{
    return switch_all(index, bus_bytes) ^ UINT64_C(0x5555555555555555);
}

static uint64_t repeat_byte(uint64_t index, unsigned words)
{
    return index / words % 256 * UINT64_C(0x0101010101010101);
}

/* Each is followed by its complement. */
static const struct data_pattern {
    const char *name;
    uint64_t (*word)(uint64_t index, unsigned parameter);
    unsigned parameter;
} data_patterns[] = {
    {"a bit walking through the data", walk, 0},
    {"all data lines switching at once, every 4 bytes", switch_all, 4},
    {"all data lines switching at once, every 8 bytes", switch_all, 8},
    {"all data lines switching at once, every 16 bytes", switch_all, 16},
    {"all data lines switching at once, every 32 bytes", switch_all, 32},
    {"all data lines switching at once, every 64 bytes", switch_all, 64},
    {"one data line switching against all the others", switch_against_one, 8},
    {"all data lines switching but one", switch_around_one, 8},
    {"neighbouring data lines switching in opposite directions", switch_neighbours, 8},
    {"words of one repeated byte", repeat_byte, 2},
    {"no data line switching", repeat_byte, PATTERN_PAGE_BYTES},
};

static struct block draw_data(const struct data_pattern *pattern, uint64_t inversion, uint64_t at)
{
    struct block block;

    for (size_t i = 0; i < STORE_BLOCK_WORDS; i++)
        block.words[i] = pattern->word(at / sizeof(uint64_t) + i, pattern->parameter) ^ inversion;
    return block;
}

static bool try_data(struct examination *exam, uint64_t page, const struct data_pattern *pattern,
                     uint64_t inversion)
{
    struct block blocks[PATTERN_PAGE_BYTES / STORE_BLOCK_BYTES];

    exam->pattern = pattern->name;
    /* Drawn first, so that the writes follow each other as closely as they can. */
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        blocks[i] = draw_data(pattern, inversion, i * STORE_BLOCK_BYTES);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        exam->store(vaddr_add(exam->window->start, page + i * STORE_BLOCK_BYTES), blocks[i].words);
    /* Orders the page before the reads that check it. */
    store_fence();
    window_count(exam->window, STATS_WRITE, COUNT_OF(blocks), STORE_BLOCK_BYTES);
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        struct block before = draw_data(pattern, ~inversion, i * STORE_BLOCK_BYTES);

        if (!examination_check(exam, page + i * STORE_BLOCK_BYTES, &blocks[i],
                               inversion ? &before : NULL))
            return false;
    }
    return true;
}

static void fill_page(const struct examination *exam, uint64_t page)
{
    struct window part = window_part(exam->window, page, PATTERN_PAGE_BYTES);

    window_fill(&part, exam->store, exam->key, WINDOW_ASCENDING);
}

static bool check_page(struct examination *exam, uint64_t page)
{
    for (uint64_t offset = page; offset < page + PATTERN_PAGE_BYTES; offset += STORE_BLOCK_BYTES) {
        struct block block = examination_draw(exam, exam->key, offset);

        if (!examination_check(exam, offset, &block, NULL))
            return false;
    }
    return true;
}

static bool is_out_of_time(struct examination *exam, struct deadline deadline)
{
    bool passed = deadline_passed(deadline);

    exam->cut_short |= passed;
    return passed;
}

bool patterns_data_lines(struct examination *exam, uint64_t page, struct deadline deadline)
{
    for (size_t i = 0; i < COUNT_OF(data_patterns); i++) {
        if (i && is_out_of_time(exam, deadline))
            break;
        if (!try_data(exam, page, &data_patterns[i], 0) ||
            !try_data(exam, page, &data_patterns[i], UINT64_MAX))
            return false;
    }
    exam->pattern = "each word's own address";
    fill_page(exam, page);
    return check_page(exam, page);
}

/* The run ends on the key's pattern, and no earlier write of it has that value. */
static bool rewrite(struct examination *exam, uint64_t offset, uint64_t length, bool whole_block)
{
    struct block last = examination_draw(exam, exam->key, offset), block = last, before = last;

    for (uint64_t left = length; left--;) {
        before = block;
        for (size_t i = 0; i < (whole_block ? STORE_BLOCK_WORDS : 1); i++)
            block.words[i] = last.words[i] ^ random_mix(left);
        if (whole_block)
            exam->store(vaddr_add(exam->window->start, offset), block.words);
        else
            mmio_write64(vaddr_add(exam->window->start, offset), block.words[0]);
        /* Pushes each write out, or a combining buffer would merge the whole run into one. */
        store_barrier_after();
    }
    /* Orders the run before the reads that check it. */
    store_fence();
    window_count(exam->window, STATS_WRITE, length,
                 whole_block ? STORE_BLOCK_BYTES : sizeof(uint64_t));
    return examination_check(exam, offset, &last, &before);
}

bool patterns_rewrites(struct examination *exam, uint64_t page, struct deadline deadline)
{
    uint64_t middle = page + PATTERN_PAGE_BYTES / 2;

    fill_page(exam, page);
    for (uint64_t length = 2; length <= LONGEST_WORD_RUN; length *= 2) {
        if (length > 2 && is_out_of_time(exam, deadline))
            break;
        exam->pattern = "a long run of writes to one place";
        if (!rewrite(exam, middle, length, false) ||
            (length <= LONGEST_BLOCK_RUN && !rewrite(exam, middle, length, true)))
            return false;
        /* After every run, as the next could flip a disturbed bit back. */
        exam->pattern = "a long run of writes to a place nearby";
        if (!check_page(exam, page))
            return false;
    }
    return true;
}
