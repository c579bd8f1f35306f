#include "mm/live.h"

#include "arch/mmu.h"
#include "mm/frames.h"

static struct mm_space spaces[2];
static struct mm_space *_Atomic active;
static uint64_t reserved_bytes;

static uint64_t uniform_bytes(struct mm_backend *backend, paddr_t address)
{
    (void)backend;
    return mmu_uniform_bytes(address);
}

static void publish(struct mm_backend *backend)
{
    (void)backend;
    mmu_publish();
}

static enum error invalidate(struct mm_backend *backend, vaddr_t start, uint64_t bytes)
{
    (void)backend;
    return mmu_invalidate(start, bytes);
}

static void flush_cache(struct mm_backend *backend, vaddr_t start, uint64_t bytes)
{
    (void)backend;
    mmu_flush_cache(start, bytes);
}

struct mm_backend *mm_native_backend(void)
{
    static struct mm_backend backend = {
        .alloc_table = frames_alloc_table,
        .free_table = frames_free_table,
        .uniform_bytes = uniform_bytes,
        .publish = publish,
        .invalidate = invalidate,
        .flush_cache = flush_cache,
    };

    backend.largest_page_bytes = mmu_largest_page_bytes();
    backend.physical_bits = mmu_physical_bits();
    return &backend;
}

enum error mm_activate(const struct mm_layout *layout, const struct paging_format *format,
                       struct phys_range *failed_range)
{
    struct mm_space *old = active;
    struct mm_space *new = &spaces[old == &spaces[0]];

    *failed_range = (struct phys_range){0};
    TRY(mm_space_init(new, format, mm_native_backend()));

    enum error error = mm_layout_build(layout, new, failed_range);
    if (error != OK) {
        TRY(mm_space_destroy(new));
        return error;
    }
    new->live = true;
    mmu_use_tables(format, identity_paddr(new->root));
    active = new;
    if (!old)
        return OK;
    old->live = false;
    return mm_space_destroy(old);
}

struct mm_space *mm_active(void)
{
    return active;
}

enum error mm_reserve(uint64_t bytes, uint64_t alignment, vaddr_t *start)
{
    const struct paging_format *format = active->format;
    uint64_t gap = paging_page_bytes(format);
    uint64_t offset = align_up(reserved_bytes + gap, max_u64(alignment, gap));

    if (offset >= MM_SCRATCH_BYTES || bytes > MM_SCRATCH_BYTES - offset - gap)
        return ERR_RANGE;
    reserved_bytes = offset + bytes;
    *start = vaddr_add(mm_scratch_start(format), offset);
    return OK;
}

enum error mm_release_scratch(void)
{
    if (!reserved_bytes)
        return OK;
    TRY(mm_unmap(active, mm_scratch_start(active->format), MM_SCRATCH_BYTES));
    reserved_bytes = 0;
    return OK;
}
