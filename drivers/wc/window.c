#include "drivers/wc/window.h"

#include "arch/random.h"
#include "arch/store.h"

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
    };
    return OK;
}

enum error window_map(struct window *window, struct mm_space *space, vaddr_t start,
                      enum page_type type)
{
    window->start = start;
    return mm_map(space, &(struct mm_mapping){start, window->range.base, window->range.bytes,
                                              type | PAGE_WRITE, 0});
}

uint64_t window_pattern(uint64_t key, uint64_t bar_offset)
{
    return random_mix(bar_offset) ^ key;
}

static void write_block(const struct window *window, uint64_t key, uint64_t offset)
{
    _Alignas(STORE_BLOCK_BYTES) uint64_t block[STORE_BLOCK_BYTES / sizeof(uint64_t)];

    for (size_t i = 0; i < COUNT_OF(block); i++)
        block[i] = window_pattern(key, window->bar_offset + offset + i * sizeof(block[0]));
    store_block(vaddr_add(window->start, offset), block);
}

void window_fill(const struct window *window, uint64_t key)
{
    uint64_t last = window->range.bytes - STORE_BLOCK_BYTES;

    write_block(window, key, 0);
    write_block(window, key, last);
    /* Orders the guards before the blocks that might overwrite them. */
    store_fence();
    for (uint64_t offset = STORE_BLOCK_BYTES; offset < last; offset += STORE_BLOCK_BYTES)
        write_block(window, key, offset);
    /* Orders every block before the reads that check it. */
    store_fence();
}

struct window_damage window_verify(const struct window *window, uint64_t key)
{
    struct window_damage damage = {0};

    for (uint64_t offset = 0; offset < window->range.bytes; offset += sizeof(uint64_t)) {
        uint64_t expected = window_pattern(key, window->bar_offset + offset);
        uint64_t actual = mmio_read64(vaddr_add(window->start, offset));

        if (actual == expected || damage.bad_words++)
            continue;
        damage.bar_offset = window->bar_offset + offset;
        damage.expected = expected;
        damage.actual = actual;
        damage.in_guard =
            offset < STORE_BLOCK_BYTES || offset >= window->range.bytes - STORE_BLOCK_BYTES;
    }
    return damage;
}
