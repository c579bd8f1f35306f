#include "mm/frames.h"

#include <string.h>

#include "arch/lock.h"

/* Frames are counted from the arena's start. A set bit is a frame in use. */
static struct {
    struct lock lock;
    paddr_t base;
    uint64_t *bitmap;
    size_t count;
    size_t bitmap_frames;
    size_t free_count;
    size_t lowest_free; /* no frame below it is free */
} arena;

static size_t frames_for(uint64_t bytes)
{
    return bytes / FRAME_BYTES + (bytes % FRAME_BYTES != 0);
}

/* The first frame in [start, end) that is in use, or that is free; `end` if there is none. */
static size_t find(size_t start, size_t end, bool used)
{
    while (start < end) {
        uint64_t word = used ? arena.bitmap[start / 64] : ~arena.bitmap[start / 64];

        word >>= start % 64;
        if (word)
            return min_u64(start + (size_t)__builtin_ctzll(word), end);
        start = align_up(start + 1, 64);
    }
    return end;
}

static void toggle(size_t start, size_t count)
{
    for (size_t i = start; i < start + count; i++)
        arena.bitmap[i / 64] ^= BIT(i % 64);
}

void frames_init(struct phys_range range)
{
    size_t count = range.bytes / FRAME_BYTES;
    size_t bitmap_bytes = align_up(count, 64) / 8;

    arena.base = range.base;
    arena.bitmap = memset(identity_pointer(range.base), 0, bitmap_bytes);
    arena.count = count;
    arena.bitmap_frames = frames_for(bitmap_bytes);
    arena.free_count = count - arena.bitmap_frames;
    arena.lowest_free = arena.bitmap_frames;
    toggle(0, arena.bitmap_frames);
}

static void *take(size_t count, uint64_t alignment)
{
    size_t start = arena.lowest_free = find(arena.lowest_free, arena.count, false);

    while (start < arena.count) {
        uint64_t address = align_up(arena.base.value + start * FRAME_BYTES, alignment);

        start = (address - arena.base.value) / FRAME_BYTES;
        if (start >= arena.count || count > arena.count - start)
            break;

        size_t used = find(start, start + count, true);
        if (used == start + count) {
            toggle(start, count);
            arena.free_count -= count;
            return identity_pointer(paddr(address));
        }
        start = find(used, arena.count, false);
    }
    return NULL;
}

void *frames_alloc(uint64_t bytes, uint64_t alignment)
{
    if (bytes == 0 || lock_acquire(&arena.lock) != OK)
        return NULL;

    void *frames = take(frames_for(bytes), max_u64(alignment, FRAME_BYTES));
    lock_release(&arena.lock);
    return frames;
}

static enum error give_back(size_t start, size_t count)
{
    if (start < arena.bitmap_frames || start >= arena.count || count > arena.count - start ||
        find(start, start + count, false) != start + count)
        return ERR_INVALID;
    toggle(start, count);
    arena.free_count += count;
    arena.lowest_free = min_u64(arena.lowest_free, start);
    return OK;
}

enum error frames_free(void *start, uint64_t bytes)
{
    uint64_t offset = identity_paddr(start).value - arena.base.value;

    if (!is_aligned(offset, FRAME_BYTES))
        return ERR_INVALID;
    TRY(lock_acquire(&arena.lock));

    enum error error = give_back(offset / FRAME_BYTES, frames_for(bytes));
    lock_release(&arena.lock);
    return error;
}

uint64_t frames_free_bytes(void)
{
    return arena.free_count * FRAME_BYTES;
}

void *frames_alloc_table(struct mm_backend *backend, size_t bytes)
{
    (void)backend;
    return frames_alloc(bytes, bytes);
}

void frames_free_table(struct mm_backend *backend, void *table, size_t bytes)
{
    (void)backend;
    /* Only a corrupt table can name a child that the arena never gave out. */
    if (frames_free(table, bytes) != OK)
        __builtin_trap();
}
