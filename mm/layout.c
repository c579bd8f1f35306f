#include "mm/layout.h"

#include <stdlib.h>

enum error mm_layout_add(struct mm_layout *layout, enum mm_region_kind kind,
                         struct phys_range range)
{
    size_t count = layout->region_count;

    /* The array doubles whenever its count reaches a power of two. */
    if ((count & (count - 1)) == 0) {
        struct mm_region *grown = realloc(layout->regions, (2 * count + 1) * sizeof(*grown));
        if (!grown)
            return ERR_NO_MEMORY;
        layout->regions = grown;
    }
    layout->regions[layout->region_count++] = (struct mm_region){kind, range};
    return OK;
}

static enum error map_identity(struct mm_space *space, uint64_t start, uint64_t end,
                               page_attrs attrs)
{
    struct mm_mapping request = {vaddr(start), paddr(start), end - start, attrs, 0};

    if (end > mm_scratch_start(space->format).value)
        return ERR_RANGE;
    return mm_map(space, &request);
}

/* Rounds inward: cacheable pages are read speculatively, and reading a hole may reset a machine. */
static enum error map_ram(struct mm_space *space, struct phys_range range)
{
    uint64_t page_bytes = paging_page_bytes(space->format);
    uint64_t start = max_u64(align_up(range.base.value, page_bytes), page_bytes);
    uint64_t end = align_down(phys_range_end(range), page_bytes);

    return start < end ? map_identity(space, start, end, PAGE_RAM | PAGE_WRITE | PAGE_PINNED) : OK;
}

/* Devices may share a page, which then gets the stricter of their types. */
static enum error map_device_pages(struct mm_space *space, uint64_t start, uint64_t end,
                                   enum page_type type)
{
    uint64_t page_bytes = paging_page_bytes(space->format);
    enum error error = map_identity(space, start, end, type | PAGE_WRITE | PAGE_PINNED);

    if (error != ERR_EXISTS)
        return error;

    struct mm_translation found = mm_lookup(space, vaddr(start));
    if (mm_is_mapped(found) && end <= align_up(start + 1, mm_page_bytes(found))) {
        if (page_type_of(found.attrs) == PAGE_RAM)
            return ERR_EXISTS;
        return type == PAGE_STRICT ? mm_retype(space, vaddr(start), end - start, type) : OK;
    }

    uint64_t middle = align_down(start + (end - start) / 2, page_bytes);
    TRY(map_device_pages(space, start, middle, type));
    return map_device_pages(space, middle, end, type);
}

static enum error map_device(struct mm_space *space, struct phys_range range, enum page_type type)
{
    uint64_t page_bytes = paging_page_bytes(space->format);
    uint64_t start = max_u64(align_down(range.base.value, page_bytes), page_bytes);
    uint64_t end = align_up(phys_range_end(range), page_bytes);

    if (end < range.base.value || end < range.bytes)
        return ERR_RANGE;
    return range.bytes && start < end ? map_device_pages(space, start, end, type) : OK;
}

static enum error apply_region(struct mm_space *space, const struct mm_region *region)
{
    vaddr_t start = vaddr(region->range.base.value);

    switch (region->kind) {
    case MM_REGION_CODE:
        return mm_protect(space, start, region->range.bytes, PAGE_EXEC);
    case MM_REGION_CONSTANTS:
        return mm_protect(space, start, region->range.bytes, 0);
    case MM_REGION_HOLE:
        return mm_unmap(space, start, region->range.bytes);
    case MM_REGION_DEVICE:
        return map_device(space, region->range, PAGE_DEVICE);
    case MM_REGION_CONFIG:
        return map_device(space, region->range, PAGE_STRICT);
    }
    return ERR_INVALID;
}

enum error mm_layout_build(const struct mm_layout *layout, struct mm_space *space,
                           struct phys_range *failed_range)
{
    for (size_t i = 0; i < layout->ram_count; i++) {
        *failed_range = layout->ram[i];
        TRY(map_ram(space, layout->ram[i]));
    }
    for (size_t i = 0; i < layout->region_count; i++) {
        *failed_range = layout->regions[i].range;
        TRY(apply_region(space, &layout->regions[i]));
    }
    return OK;
}
