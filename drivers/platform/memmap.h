/* Firmware's memory map, and which of it may be mapped cacheable. */
#pragma once

#include "arch/base.h"
#include "arch/error.h"

struct memmap_entry {
    struct phys_range range;
    uint32_t type;       /* the UEFI memory type's number */
    uint64_t attributes; /* the UEFI attribute bits */
};

struct memmap {
    struct memmap_entry *entries; /* sorted by address */
    size_t count;
    /* Usable write-back RAM: sorted, merged, and clear of any entry that says otherwise. */
    struct phys_range *ram;
    size_t ram_count;
};

/* Reads the buffer that GetMemoryMap filled. */
enum error memmap_parse(struct memmap *map, const void *descriptors, size_t bytes,
                        size_t descriptor_bytes);
void memmap_free(struct memmap *map);

/* Whether all of the range is usable RAM. */
bool memmap_is_ram(const struct memmap *map, struct phys_range range);

/*
 * Finds `bytes` of unallocated RAM, aligned to `alignment`, inside a naturally aligned block of
 * `block_bytes` that is usable RAM throughout. ERR_NOT_FOUND if the machine has none.
 */
enum error memmap_find_free(const struct memmap *map, uint64_t bytes, uint64_t alignment,
                            uint64_t block_bytes, paddr_t *base);
