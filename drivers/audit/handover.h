/* What firmware hands over, as plain data that was all taken at one moment. */
#pragma once

#include "arch/handover.h"
#include "drivers/platform/memmap.h"
#include "mm/space.h"

#define HANDOVER_MAX_MAPPINGS 16384
#define HANDOVER_MAX_LOOKUPS 262144
#define HANDOVER_MAX_TABLE_BYTES MIB

struct handover {
    enum error error; /* of the capture. Unless it is OK, only `cpu` is valid. */
    const struct cpu_handover *cpu;

    struct span descriptors; /* as GetMemoryMap gave them */
    size_t descriptor_bytes;
    struct memmap map;

    paddr_t attributes_address; /* of the Memory Attributes Table, or 0 */
    struct span attributes;     /* a copy; only the header if the rest could not be read */

    /* In order and without gaps, from address 0 to the last page. None if `levels` is 0. */
    struct handover_mapping *mappings;
    size_t mapping_count;
    unsigned levels, address_bits;
    uint64_t walk_end;    /* where a limit stopped the walk, or 0 */
    paddr_t unread_table; /* the first that was not safe to read, if `unread_tables` */
    size_t unread_tables;
    paddr_t free_table; /* the first that lies in free memory, if `has_free_table` */
    bool has_free_table;
};

/* Walks the page tables of `cpu`, given `map`. It reads only the tables that the guard allows. */
MUST_CHECK enum error handover_read_tables(struct handover *handover, const struct mm_guard *guard);

/* Copies the table at `attributes_address`, as far as the guard allows. */
MUST_CHECK enum error handover_read_attributes(struct handover *handover,
                                               const struct mm_guard *guard);

/* A range over which neither the mapping nor the memory map's entry changes. */
struct handover_piece {
    struct phys_range range;
    const struct handover_mapping *mapping;
    const struct memmap_entry *entry; /* NULL in a hole */
};

/* Moves to the next piece of the mappings' own addresses. Start with all zeros. */
bool handover_next_piece(const struct handover *handover, struct handover_piece *piece);

/* The same for the physical addresses that the mappings lead to, where they can be accessed. */
bool handover_next_target(const struct handover *handover, struct handover_piece *piece);

/* The Memory Attributes Table's header: UEFI 2.10, 4.6. */
#define ATTRIBUTES_VERSION 0
#define ATTRIBUTES_COUNT 4
#define ATTRIBUTES_DESCRIPTOR_BYTES 8
#define ATTRIBUTES_HEADER_BYTES 16
