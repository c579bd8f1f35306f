/* Pages from firmware. This needs neither the heap nor the log, so both can live in them. */
#pragma once

#include "drivers/efi/efi.h"
#include "drivers/platform/memmap.h"

enum page_placement {
    PAGES_ANYWHERE,
    PAGES_AT,    /* starting at `address` */
    PAGES_BELOW, /* with every byte below `address` */
};

struct page_request {
    uint64_t bytes;     /* rounded up to 4 KiB */
    uint64_t alignment; /* a power of two, or 0; never less than 4 KiB in effect */
    enum page_placement placement;
    paddr_t address;
};

/*
 * The pages are not zeroed, and never include page zero. ERR_NO_MEMORY, which is not logged, if
 * firmware has no such pages free; ERR_INVALID or ERR_ALIGNMENT for a bad request.
 */
enum error efi_pages_allocate(struct page_request request, paddr_t *base);

/*
 * The same, but only in the map's usable RAM. Firmware's own choice may be special-purpose memory,
 * or a range that the operator excluded.
 */
enum error efi_pages_allocate_ram(const struct memmap *map, struct page_request request,
                                  paddr_t *base);

/* Gives back all of the latest allocation but that part of it. */
enum error efi_pages_keep_only(struct phys_range part);

/*
 * Gives back every allocation: firmware does not when an image returns. The log may be among
 * them, so the first failure is returned and not logged. Does nothing after a takeover.
 */
EFI_STATUS efi_pages_free_all(void);
