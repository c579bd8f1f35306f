#include "boot/efi/pages.h"

#define PAGE_BYTES ((uint64_t)EFI_PAGE_SIZE)

/* For firmware that refuses every address which it did not choose itself. */
#define MAX_TRIES_PER_RANGE 4096

/* These records come from firmware's pool, since the heap is one of the allocations. */
struct allocation {
    EFI_PHYSICAL_ADDRESS base;
    uint64_t bytes;
    struct allocation *next;
};

static struct allocation *allocations;

static enum error allocation_failed(const char *call, EFI_STATUS status)
{
    if (status == EFI_OUT_OF_RESOURCES || status == EFI_NOT_FOUND)
        return ERR_NO_MEMORY;
    return efi_failed(call, status);
}

/* Allocates `bytes` where the request says, and puts the record at the head of the list. */
static enum error allocate_recorded(const struct page_request *request, uint64_t bytes)
{
    static const EFI_ALLOCATE_TYPE types[] = {
        [PAGES_ANYWHERE] = AllocateAnyPages,
        [PAGES_AT] = AllocateAddress,
        [PAGES_BELOW] = AllocateMaxAddress,
    };
    /* AllocateMaxAddress takes the last byte allowed (UEFI 2.10, 7.2.1). */
    EFI_PHYSICAL_ADDRESS base = request->address.value - (request->placement == PAGES_BELOW);
    void *pool;

    EFI_STATUS status = efi.boot->AllocatePool(EfiLoaderData, sizeof(struct allocation), &pool);
    if (EFI_ERROR(status))
        return allocation_failed("AllocatePool", status);

    status = efi.boot->AllocatePages(types[request->placement], EfiLoaderData, bytes / PAGE_BYTES,
                                     &base);
    if (EFI_ERROR(status)) {
        TRY(efi_check("FreePool", efi.boot->FreePool(pool)));
        return allocation_failed("AllocatePages", status);
    }

    struct allocation *record = pool;
    *record = (struct allocation){.base = base, .bytes = bytes, .next = allocations};
    allocations = record;
    return OK;
}

/* Frees the pages on either side of the part that is kept, and updates the record. */
static enum error trim(struct allocation *record, uint64_t base, uint64_t bytes)
{
    uint64_t before = base - record->base;
    uint64_t after = record->bytes - before - bytes;

    if (after)
        TRY(efi_check("FreePages", efi.boot->FreePages(base + bytes, after / PAGE_BYTES)));
    record->bytes -= after;
    if (before)
        TRY(efi_check("FreePages", efi.boot->FreePages(record->base, before / PAGE_BYTES)));
    record->base = base;
    record->bytes = bytes;
    return OK;
}

static enum error check_request(const struct page_request *request, uint64_t alignment)
{
    /* The limit keeps the sum of the size and the alignment from wrapping. */
    if (request->bytes == 0 || request->bytes > BIT(62) || alignment > BIT(62))
        return ERR_INVALID;
    if (request->placement != PAGES_ANYWHERE && request->address.value == 0)
        return ERR_INVALID;
    if (!is_aligned(request->alignment, request->alignment))
        return ERR_ALIGNMENT;
    if (request->placement == PAGES_AT && !is_aligned(request->address.value, alignment))
        return ERR_ALIGNMENT;
    return efi.boot ? OK : ERR_UNSUPPORTED;
}

enum error efi_pages_allocate(struct page_request request, paddr_t *base)
{
    uint64_t alignment = max_u64(request.alignment, PAGE_BYTES);

    TRY(check_request(&request, alignment));
    uint64_t bytes = align_up(request.bytes, PAGE_BYTES);
    uint64_t padding = request.placement == PAGES_AT ? 0 : alignment - PAGE_BYTES;

    TRY(allocate_recorded(&request, bytes + padding));
    if (allocations->base == 0) {
        /* Holding page zero makes firmware choose another place. */
        TRY(trim(allocations, 0, PAGE_BYTES));
        TRY(allocate_recorded(&request, bytes + padding));
    }
    TRY(trim(allocations, align_up(allocations->base, alignment), bytes));
    *base = paddr(allocations->base);
    return OK;
}

enum error efi_pages_keep_only(struct phys_range part)
{
    return trim(allocations, part.base.value, part.bytes);
}

static EFI_STATUS free_newest(void)
{
    struct allocation *record = allocations;

    allocations = record->next;
    EFI_STATUS pages = efi.boot->FreePages(record->base, record->bytes / PAGE_BYTES);
    EFI_STATUS pool = efi.boot->FreePool(record);
    return EFI_ERROR(pages) ? pages : pool;
}

/* From the top down. Some of the range may have been allocated since the map was read. */
static enum error allocate_within(struct phys_range range, struct page_request request,
                                  paddr_t *base)
{
    uint64_t bytes = align_up(request.bytes, PAGE_BYTES);
    uint64_t start = max_u64(range.base.value, PAGE_BYTES);
    uint64_t end = phys_range_end(range);
    enum error error = ERR_NO_MEMORY;

    if (request.placement == PAGES_BELOW)
        end = min_u64(end, request.address.value);
    request.placement = PAGES_AT;
    for (unsigned i = 0; i < MAX_TRIES_PER_RANGE && error == ERR_NO_MEMORY && end >= bytes; i++) {
        end = align_down(end - bytes, max_u64(request.alignment, PAGE_BYTES));
        if (end < start)
            break;
        request.address = paddr(end);
        error = efi_pages_allocate(request, base);
    }
    return error;
}

enum error efi_pages_allocate_ram(const struct memmap *map, struct page_request request,
                                  paddr_t *base)
{
    if (request.placement == PAGES_AT &&
        !memmap_is_ram(map, (struct phys_range){request.address, request.bytes}))
        return ERR_NO_MEMORY;
    TRY(efi_pages_allocate(request, base));
    if (memmap_is_ram(map, (struct phys_range){*base, request.bytes}))
        return OK;
    TRY(efi_check("FreePages", free_newest()));

    enum error error = ERR_NO_MEMORY;
    for (size_t i = map->unallocated_count; i > 0 && error == ERR_NO_MEMORY; i--)
        error = allocate_within(map->unallocated[i - 1], request, base);
    return error;
}

EFI_STATUS efi_pages_free_all(void)
{
    EFI_STATUS first = EFI_SUCCESS;

    while (efi.boot && allocations) {
        EFI_STATUS status = free_newest();

        if (!EFI_ERROR(first))
            first = status;
    }
    return first;
}
