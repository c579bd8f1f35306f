#include "drivers/wc/order.h"

#define FLAG_OFFSET (ORDER_DATA_BLOCKS * STORE_BLOCK_BYTES)

enum write_kind {
    WRITE_BLOCK,
    WRITE_WORD,
};

struct pairing {
    enum write_kind earlier;
    enum write_kind later;
    const char *failure;
};

static void write_around(const struct window *window, store_function *store, enum write_kind kind,
                         uint64_t offset, const uint64_t *block)
{
    if (kind == WRITE_BLOCK)
        store(vaddr_add(window->start, align_down(offset, STORE_BLOCK_BYTES)), block);
    else
        mmio_write64(vaddr_add(window->start, offset), block[offset / 8 % STORE_BLOCK_WORDS]);
}

static struct order_fault race(const struct window *window, store_function *store, uint64_t key,
                               uint64_t offset, const struct pairing *pairing)
{
    _Alignas(STORE_BLOCK_BYTES) uint64_t earlier[STORE_BLOCK_WORDS];
    _Alignas(STORE_BLOCK_BYTES) uint64_t later[STORE_BLOCK_WORDS];

    window_draw(window, ~key, align_down(offset, STORE_BLOCK_BYTES), earlier, sizeof(earlier));
    window_draw(window, key, align_down(offset, STORE_BLOCK_BYTES), later, sizeof(later));
    write_around(window, store, pairing->earlier, offset, earlier);
    /* The barrier under test: it orders the earlier write before the later one. */
    if (pairing->earlier == WRITE_BLOCK)
        store_barrier_after();
    else
        store_barrier_before();
    write_around(window, store, pairing->later, offset, later);
    /* Orders both before the read. */
    store_fence();

    uint64_t actual = mmio_read64(vaddr_add(window->start, offset));
    uint64_t expected = window_pattern(key, window->bar_offset + offset);

    window_count(window, STATS_WRITE, 1, pairing->earlier == WRITE_BLOCK ? STORE_BLOCK_BYTES : 8);
    window_count(window, STATS_WRITE, 1, pairing->later == WRITE_BLOCK ? STORE_BLOCK_BYTES : 8);
    window_count(window, STATS_READ, 1, 8);
    if (actual == expected)
        return (struct order_fault){0};
    return (struct order_fault){
        actual == ~expected ? pairing->failure : "a read after a fence saw neither of two writes",
        window->bar_offset + offset, expected, actual};
}

struct order_fault order_overwrite(const struct window *window, store_function *store, uint64_t key)
{
    static const struct pairing pairings[] = {
        {WRITE_BLOCK, WRITE_WORD, "a block outlasted the word that followed its barrier"},
        {WRITE_WORD, WRITE_BLOCK, "a word outlasted the block that followed its barrier"},
        {WRITE_BLOCK, WRITE_BLOCK, "a block outlasted the block that followed its barrier"},
    };

    for (uint64_t block = 0; block < window->range.bytes / STORE_BLOCK_BYTES; block++) {
        uint64_t offset = block * STORE_BLOCK_BYTES + block % STORE_BLOCK_WORDS * 8;

        for (size_t i = 0; i < COUNT_OF(pairings); i++) {
            /* Each pairing has its own key, so that one's data cannot pass for the next one's. */
            struct order_fault fault = race(window, store, key + i + 1, offset, &pairings[i]);

            if (fault.what)
                return fault;
        }
    }
    return (struct order_fault){0};
}

/* A round's number has 32 bits, because a bridge may split any wider access. */
void order_publish(const struct window *window, store_function *store, uint32_t round)
{
    _Alignas(STORE_BLOCK_BYTES) uint64_t block[STORE_BLOCK_WORDS];

    for (size_t i = 0; i < STORE_BLOCK_WORDS; i++)
        block[i] = (uint64_t)round << 32 | round;
    for (uint64_t offset = 0; offset < FLAG_OFFSET; offset += STORE_BLOCK_BYTES)
        store(vaddr_add(window->start, offset), block);
    /* The barrier under test: it orders the data before the flag. It pairs with the observer's. */
    store_barrier_after();
    mmio_write32(vaddr_add(window->start, FLAG_OFFSET), round);
    /* Orders the flag before the next round. */
    store_barrier_before();
    window_count(window, STATS_WRITE, ORDER_DATA_BLOCKS, STORE_BLOCK_BYTES);
    window_count(window, STATS_WRITE, 1, sizeof(round));
}

struct order_fault order_observe(const struct window *window, uint32_t *round)
{
    *round = mmio_read32(vaddr_add(window->start, FLAG_OFFSET));
    window_count(window, STATS_READ, 1, sizeof(*round));
    /* Orders the flag before the data, which a write-combining mapping could read ahead. */
    load_fence();
    /* The last word first: it has had the least time to arrive. */
    for (uint64_t end = FLAG_OFFSET; end; end -= STORE_BLOCK_BYTES) {
        uint64_t offset = end - sizeof(*round);
        uint32_t data = mmio_read32(vaddr_add(window->start, offset));

        window_count(window, STATS_READ, 1, sizeof(data));
        if (data < *round)
            return (struct order_fault){"a flag arrived before the data that it announces",
                                        window->bar_offset + offset, *round, data};
    }
    return (struct order_fault){0};
}
