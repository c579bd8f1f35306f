/* The cost of the drivers' block copy. It writes to RAM, so that only its instructions count. */
#include <string.h>

#include "arch/clock.h"
#include "arch/store.h"
#include "tests/suites/bench.h"

#define BLOCKS 100000

struct copy {
    _Alignas(STORE_BLOCK_BYTES) uint64_t destination[STORE_BLOCK_WORDS];
    uint64_t source[STORE_BLOCK_WORDS];
    store_function *store; /* NULL to time the loop alone */
};

static uint64_t measure_copies(void *context)
{
    struct copy *copy = context;
    store_function *store = copy->store;
    uint64_t start = clock_ticks();

    /* The signal fence is no instruction. It keeps the compiler from dropping an empty loop. */
    if (store) {
        for (unsigned i = 0; i < BLOCKS; i++)
            store(vaddr_of(copy->destination), copy->source);
    } else {
        for (unsigned i = 0; i < BLOCKS; i++)
            atomic_signal_fence(memory_order_seq_cst);
    }
    return clock_ticks() - start;
}

static uint64_t cost_ps(struct copy *copy, store_function *store)
{
    copy->store = store;
    return bench_median_ps(BLOCKS, measure_copies, copy);
}

TEST(bench_block, "bench.block")
{
    struct copy *copy = test_alloc(sizeof(*copy), test_page_bytes());

    for (size_t i = 0; i < STORE_BLOCK_WORDS; i++)
        copy->source[i] = random_next(test_random());

    uint64_t whole = cost_ps(copy, store_block);
    /* Orders a weakly ordered copy before the comparison. */
    store_fence();
    CHECK(memcmp(copy->destination, copy->source, STORE_BLOCK_BYTES) == 0, "the copy differs");

    uint64_t loop = cost_ps(copy, NULL);
    uint64_t bare = cost_ps(copy, store_block_sequence()->store);
    test_metric("bench.block", whole - min_u64(loop, whole), "ns");
    test_metric("bench.block.choice", whole - min_u64(bare, whole), "ns");
}
