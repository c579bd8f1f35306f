#include "drivers/wc/window.h"

#include <string.h>

#include "arch/lib/random.h"

enum error window_fit(struct window *window, const struct grant *grant, uint64_t page_bytes,
                      uint64_t limit_bytes)
{
    uint64_t start = align_up(grant->range.base.value, page_bytes);
    uint64_t end = align_down(phys_range_end(grant->range), page_bytes);

    if (start >= end)
        return ERR_RANGE;
    *window = (struct window){
        .range = {paddr(start), min_u64(end - start, limit_bytes)},
        .bar_offset = grant->offset + (start - grant->range.base.value),
        .read_bytes = sizeof(uint64_t),
        .is_write_only = grant->is_write_only,
        .stats = stats_source("window"),
    };
    return window->stats ? OK : ERR_NO_MEMORY;
}

enum error window_map(struct window *window, struct mm_space *space, vaddr_t start,
                      enum page_type type)
{
    if (window->start.value)
        TRY(mm_unmap(space, window->start, window->range.bytes));
    window->start = vaddr(0);
    TRY(mm_map(space, &(struct mm_mapping){start, window->range.base, window->range.bytes,
                                           type | PAGE_WRITE, 0}));
    window->start = start;
    return OK;
}

struct window window_part(const struct window *window, uint64_t offset, uint64_t bytes)
{
    struct window part = *window;

    part.range = (struct phys_range){paddr_add(window->range.base, offset), bytes};
    part.bar_offset += offset;
    part.start = vaddr_add(window->start, offset);
    return part;
}

bool window_holds_screen(const struct window *window, const struct platform *platform)
{
    for (size_t i = 0; i < platform->screen_count; i++) {
        if (phys_range_overlaps(window->range, platform->screens[i]))
            return true;
    }
    return false;
}

uint64_t window_pattern(uint64_t key, uint64_t bar_offset)
{
    return random_mix(bar_offset) ^ key;
}

void window_draw(const struct window *window, uint64_t key, uint64_t offset, uint64_t *words,
                 uint64_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(*words); i++)
        words[i] = window_pattern(key, window->bar_offset + offset + i * sizeof(*words));
}

static void write_block(const struct window *window, store_function *store, uint64_t key,
                        uint64_t offset)
{
    _Alignas(STORE_BLOCK_BYTES) uint64_t block[STORE_BLOCK_WORDS];

    window_draw(window, key, offset, block, sizeof(block));
    store(vaddr_add(window->start, offset), block);
}

void window_fill(const struct window *window, store_function *store, uint64_t key,
                 enum window_order order)
{
    uint64_t last = window->range.bytes - STORE_BLOCK_BYTES;

    write_block(window, store, key, 0);
    if (last)
        write_block(window, store, key, last);
    /* Orders the guards before the blocks that might overwrite them. */
    store_fence();
    for (uint64_t step = STORE_BLOCK_BYTES; step < last; step += STORE_BLOCK_BYTES)
        write_block(window, store, key, order == WINDOW_ASCENDING ? step : last - step);
    /* Orders every block before the reads that check it. */
    store_fence();
    window_count(window, STATS_WRITE, window->range.bytes / STORE_BLOCK_BYTES, STORE_BLOCK_BYTES);
}

bool window_is_guard(const struct window *window, uint64_t offset)
{
    return offset < STORE_BLOCK_BYTES || offset >= window->range.bytes - STORE_BLOCK_BYTES;
}

void window_read_block(const struct window *window, uint64_t offset,
                       uint64_t words[STORE_BLOCK_WORDS])
{
    unsigned width = window->read_bytes;

    memset(words, 0, STORE_BLOCK_BYTES);
    for (unsigned at = 0; at < STORE_BLOCK_BYTES; at += width)
        words[at / 8] |= mmio_read(vaddr_add(window->start, offset + at), width) << at % 8 * 8;
    window_count(window, STATS_READ, STORE_BLOCK_BYTES / width, width);
}

void window_count(const struct window *window, enum stats_direction direction, uint64_t count,
                  uint64_t bytes_each)
{
    stats_record(stats_local(window->stats), direction, count, count * bytes_each);
}
