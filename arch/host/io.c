/* The host's side of arch/io.h and arch/store.h. A model sees each block as 8-byte writes. */
#include <string.h>

#include "arch/mmu.h"
#include "arch/store.h"

struct host_io *host_io;
void (*host_flush_cache)(vaddr_t start, uint64_t bytes);
void (*host_begin_block)(size_t sequence);

void mmu_flush_cache(vaddr_t start, uint64_t bytes)
{
    if (host_flush_cache)
        host_flush_cache(start, bytes);
}

static void store_words(vaddr_t destination, const void *source, size_t first, size_t end)
{
    uint64_t words[STORE_BLOCK_WORDS];

    memcpy(words, source, sizeof(words));
    for (size_t i = first; i < end; i++)
        mmio_write64(vaddr_add(destination, 8 * i), words[i]);
}

void store_block(vaddr_t destination, const void *source)
{
    store_words(destination, source, 0, STORE_BLOCK_WORDS);
}

static void store_halves(vaddr_t destination, const void *source)
{
    store_words(destination, source, 0, STORE_BLOCK_WORDS / 2);
    store_fence();
    store_words(destination, source, STORE_BLOCK_WORDS / 2, STORE_BLOCK_WORDS);
}

#define SEQUENCE(function, index)                                 \
    static void function(vaddr_t destination, const void *source) \
    {                                                             \
        if (host_begin_block)                                     \
            host_begin_block(index);                              \
        store_block(destination, source);                         \
    }

SEQUENCE(store_as_loop, 0)
SEQUENCE(store_as_plain, 1)
SEQUENCE(store_as_single, 2)

const struct store_sequence store_sequences[] = {
    {"loop", store_as_loop, .is_baseline = true, .is_emulable = true},
    {"plain", store_as_plain, .is_emulable = true},
    {"single", store_as_single, .is_single_write = true},
};
const size_t store_sequence_count = COUNT_OF(store_sequences);

const struct store_sequence *const store_plain = &store_sequences[1];
const struct store_sequence store_split = {"split", store_halves, .is_emulable = true};

bool store_is_available(const struct store_sequence *sequence)
{
    (void)sequence;
    return true;
}

const struct store_sequence *store_block_sequence(void)
{
    return store_plain;
}
