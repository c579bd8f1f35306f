#include "drivers/wc/narrow.h"

#include "arch/lib/random.h"

static void write_once(vaddr_t block, const void *source, unsigned at, unsigned bytes)
{
    mmio_write(vaddr_add(block, at), bytes, ((const uint64_t *)source)[at / 8] >> at % 8 * 8);
}

#define NARROW_STORE(bytes)                                               \
    static void store_by_##bytes(vaddr_t destination, const void *source) \
    {                                                                     \
        for (unsigned at = 0; at < STORE_BLOCK_BYTES; at += (bytes))      \
            write_once(destination, source, at, bytes);                   \
    }

NARROW_STORE(1)
NARROW_STORE(2)
NARROW_STORE(4)
NARROW_STORE(8)

store_function *narrow_store(unsigned bytes)
{
    static store_function *const stores[] = {store_by_1, store_by_2, store_by_4, store_by_8};

    return stores[__builtin_ctz(bytes)];
}

struct gaps {
    unsigned width;
    uint64_t written; /* bit n stands for the block's nth unit of that width */
};

/*
 * Blocks take the widths in turn. In 64 KiB, the 8-byte width tries every subset of a block's
 * words.
 */
static struct gaps gaps_at(const struct window *window, uint64_t offset)
{
    uint64_t index = offset / STORE_BLOCK_BYTES;
    unsigned width = 1U << index % 4;

    if (window_is_guard(window, offset))
        return (struct gaps){width, 0};
    /* The last block is a guard, so the series starts at 1 and ends with the empty choice. */
    return (struct gaps){width, width == 8 ? index / 4 + 1 : random_mix(index)};
}

static uint64_t expect_gaps(const struct window *window, uint64_t key, uint64_t offset)
{
    struct gaps gaps = gaps_at(window, offset);
    uint64_t word = window_pattern(~key, window->bar_offset + offset);

    for (unsigned byte = 0; byte < 8; byte++) {
        if (gaps.written & BIT((offset % STORE_BLOCK_BYTES + byte) / gaps.width))
            word ^= UINT64_C(0xff) << 8 * byte;
    }
    return word;
}

static void write_gaps(const struct window *window, uint64_t key, uint64_t offset)
{
    struct gaps gaps = gaps_at(window, offset);
    uint64_t block[STORE_BLOCK_WORDS];
    unsigned writes = 0;

    window_draw(window, key, offset, block, sizeof(block));
    for (unsigned at = 0; at < STORE_BLOCK_BYTES; at += gaps.width) {
        if (gaps.written & BIT(at / gaps.width)) {
            write_once(vaddr_add(window->start, offset), block, at, gaps.width);
            writes++;
        }
    }
    window_count(window, STATS_WRITE, writes, gaps.width);
}

struct mismatch narrow_check_gaps(const struct window *window, uint64_t key)
{
    window_fill(window, store_plain->store, ~key, WINDOW_ASCENDING);
    for (uint64_t offset = 0; offset < window->range.bytes; offset += STORE_BLOCK_BYTES)
        write_gaps(window, key, offset);
    /* Orders every store before the reads that check it. */
    store_fence();
    return mismatch_find_expecting(window, key, expect_gaps);
}
