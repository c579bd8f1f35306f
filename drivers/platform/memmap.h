/* Firmware's memory map, and which of it may be mapped cacheable. */
#pragma once

#include "arch/lib/base.h"
#include "arch/lib/error.h"
#include "drivers/platform/span.h"

#define MEMMAP_MAX_ENTRIES 65536
#define MEMMAP_PAGE_BYTES (4 * KIB)
#define MEMMAP_DESCRIPTOR_BYTES 40 /* at least */

/* UEFI 2.10, 7.2.1 and 7.2.3. */
enum memmap_type {
    MEMMAP_RESERVED,
    MEMMAP_LOADER_CODE,
    MEMMAP_LOADER_DATA,
    MEMMAP_BOOT_CODE,
    MEMMAP_BOOT_DATA,
    MEMMAP_RUNTIME_CODE,
    MEMMAP_RUNTIME_DATA,
    MEMMAP_CONVENTIONAL,
    MEMMAP_UNUSABLE,
    MEMMAP_ACPI_RECLAIM,
    MEMMAP_ACPI_NVS,
    MEMMAP_MMIO,
    MEMMAP_MMIO_PORT,
    MEMMAP_PAL_CODE,
    MEMMAP_PERSISTENT,
    MEMMAP_UNACCEPTED,
};

/* As the UEFI shell spells it. */
const char *memmap_type_name(uint32_t type);

static inline bool memmap_type_is_ram(uint32_t type)
{
    return (type >= MEMMAP_LOADER_CODE && type <= MEMMAP_CONVENTIONAL) ||
           type == MEMMAP_ACPI_RECLAIM || type == MEMMAP_ACPI_NVS;
}

static inline bool memmap_type_is_runtime(uint32_t type)
{
    return type == MEMMAP_RUNTIME_CODE || type == MEMMAP_RUNTIME_DATA;
}

#define MEMMAP_CACHE_TYPES BITS(3, 0) /* UC, WC, WT and WB */
#define MEMMAP_WRITE_THROUGH BIT(2)
#define MEMMAP_WRITE_BACK BIT(3)
#define MEMMAP_NO_EXECUTE BIT(14)
#define MEMMAP_NON_VOLATILE BIT(15)
#define MEMMAP_READ_ONLY BIT(17)
#define MEMMAP_SPECIAL_PURPOSE BIT(18)
#define MEMMAP_RUNTIME BIT(63)

/* EFI_MEMORY_DESCRIPTOR, in its own layout. */
struct memmap_descriptor {
    uint32_t type;
    uint64_t start;
    uint64_t virtual_start;
    uint64_t pages;
    uint64_t attributes;
};

struct memmap_descriptor memmap_decode(struct span descriptor);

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
    /* The part of that RAM which firmware has not allocated, in the same form. */
    struct phys_range *unallocated;
    size_t unallocated_count;
    uint64_t ceiling; /* unallocated RAM from here up is left out of that list; 0 if none is */
};

/*
 * Reads the buffer that GetMemoryMap filled. Empty entries, and those that wrap around the address
 * space, are left out. On failure the map is empty.
 */
enum error memmap_parse(struct memmap *map, const void *descriptors, size_t bytes,
                        size_t descriptor_bytes);
void memmap_free(struct memmap *map);

/* Takes every page that a range touches out of usable RAM. On failure nothing has changed. */
enum error memmap_exclude(struct memmap *map, const struct phys_range *ranges, size_t count);

/* Keeps Plumb from choosing any place at or above the address. That RAM is still mapped. */
void memmap_set_ceiling(struct memmap *map, uint64_t address);

uint64_t memmap_ram_bytes(const struct memmap *map);

/*
 * The entry that holds the address, or NULL. If entries overlap, only the one that starts last
 * counts. `end`, which may be NULL, gets the next address at which the answer may change.
 */
const struct memmap_entry *memmap_entry_at(const struct memmap *map, paddr_t address,
                                           uint64_t *end);

/* Whether all of the range is usable RAM. */
bool memmap_is_ram(const struct memmap *map, struct phys_range range);

/* Whether any of it is. */
bool memmap_overlaps_ram(const struct memmap *map, struct phys_range range);
bool memmap_overlaps_persistent(const struct memmap *map, struct phys_range range);

/* Finds a range that overlaps `range`; no bytes if none does. The list is sorted and disjoint. */
struct phys_range ranges_find_overlap(const struct phys_range *ranges, size_t count,
                                      struct phys_range range);

/*
 * Finds `bytes` of unallocated RAM, aligned to `alignment`, inside a naturally aligned block of
 * `block_bytes` that is usable RAM throughout. Gives the lowest such address other than 0, or
 * ERR_NOT_FOUND if the machine has none.
 */
enum error memmap_find_free(const struct memmap *map, uint64_t bytes, uint64_t alignment,
                            uint64_t block_bytes, paddr_t *base);
