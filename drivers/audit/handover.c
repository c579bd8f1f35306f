#include "drivers/audit/handover.h"

#include <stdlib.h>

#define LAST_PAGE (UINT64_MAX - MEMMAP_PAGE_BYTES + 1)

/* Notes the tables in free memory, on the way to the caller's guard. */
struct watch {
    struct mm_guard guard;
    const struct mm_guard *outer;
    struct handover *handover;
};

static bool watch_table(const struct mm_guard *guard, paddr_t table)
{
    const struct watch *watch = (const struct watch *)guard;
    struct handover *handover = watch->handover;
    const struct memmap_entry *entry = memmap_entry_at(&handover->map, table, NULL);

    if (!handover->has_free_table && entry && entry->type == MEMMAP_CONVENTIONAL) {
        handover->has_free_table = true;
        handover->free_table = table;
    }
    if (watch->outer->may_read(watch->outer, table))
        return true;
    if (handover->unread_tables++ == 0)
        handover->unread_table = table;
    return false;
}

static bool continues(const struct handover_mapping *before, const struct handover_mapping *after)
{
    return before->state == after->state && before->type == after->type &&
           before->writable == after->writable && before->executable == after->executable &&
           (before->state < HANDOVER_LOCKED ||
            before->target.value + before->bytes == after->target.value);
}

static void append(struct handover *handover, struct handover_mapping mapping)
{
    size_t count = handover->mapping_count;

    if (count && continues(&handover->mappings[count - 1], &mapping))
        handover->mappings[count - 1].bytes += mapping.bytes;
    else if (mapping.bytes)
        handover->mappings[handover->mapping_count++] = mapping;
}

static struct handover_mapping look_up(const struct cpu_handover *cpu, const struct mm_space *space,
                                       const struct mm_guard *guard, uint64_t address)
{
    struct mm_trace trace;
    struct mm_extent found = mm_lookup_foreign(space, vaddr(address), guard, &trace);
    struct handover_mapping mapping = {
        .start = address,
        .bytes = found.bytes,
        .target = found.target,
        .state = found.refused ? HANDOVER_UNREAD : HANDOVER_UNMAPPED,
    };

    if (!found.refused)
        cpu->rules->decode(cpu, trace.entries, trace.count, space->format->levels - trace.count,
                           &mapping);
    return mapping;
}

enum error handover_read_tables(struct handover *handover, const struct mm_guard *guard)
{
    const struct cpu_handover *cpu = handover->cpu;
    struct watch watch = {{watch_table}, guard, handover};
    struct paging_format format;
    paddr_t root;

    if (cpu->rules->find_tables(cpu, &format, &root) != OK)
        return OK;
    /* Two more, for what follows the end of the walk. */
    handover->mappings = malloc((HANDOVER_MAX_MAPPINGS + 2) * sizeof(*handover->mappings));
    if (!handover->mappings)
        return ERR_NO_MEMORY;
    handover->mapping_count = 0;
    handover->levels = format.levels;
    handover->address_bits = format.address_bits;

    const struct mm_space space = {.root = identity_pointer(root), .format = &format};
    uint64_t at = 0, end = BIT(format.address_bits);

    /* Tables that point to each other map more ranges than could ever be listed. */
    for (size_t lookups = 0; at < end && lookups < HANDOVER_MAX_LOOKUPS &&
                             handover->mapping_count < HANDOVER_MAX_MAPPINGS;
         lookups++) {
        struct handover_mapping mapping = look_up(cpu, &space, &watch.guard, at);

        append(handover, mapping);
        at += mapping.bytes;
    }
    handover->walk_end = at < end ? at : 0;
    append(handover,
           (struct handover_mapping){.start = at, .bytes = end - at, .state = HANDOVER_UNREAD});
    append(handover, (struct handover_mapping){.start = end, .bytes = LAST_PAGE - end});
    return OK;
}

static bool may_read_all(const struct mm_guard *guard, paddr_t start, uint64_t bytes)
{
    if (start.value > LAST_PAGE - bytes)
        return false;
    for (uint64_t page = align_down(start.value, MEMMAP_PAGE_BYTES); page < start.value + bytes;
         page += MEMMAP_PAGE_BYTES) {
        if (!guard->may_read(guard, paddr(page)))
            return false;
    }
    return true;
}

enum error handover_read_attributes(struct handover *handover, const struct mm_guard *guard)
{
    paddr_t address = handover->attributes_address;
    struct span header = {identity_pointer(address), ATTRIBUTES_HEADER_BYTES};

    if (!address.value || !may_read_all(guard, address, header.bytes))
        return OK;

    uint64_t bytes = header.bytes + span_le(header, ATTRIBUTES_COUNT, 4) *
                                        span_le(header, ATTRIBUTES_DESCRIPTOR_BYTES, 4);
    if (bytes > HANDOVER_MAX_TABLE_BYTES || !may_read_all(guard, address, bytes))
        bytes = header.bytes;

    void *copy = malloc(bytes);
    if (!copy)
        return ERR_NO_MEMORY;
    handover->attributes = (struct span){memcpy(copy, header.data, bytes), bytes};
    return OK;
}

static struct phys_range own_range(const struct handover_mapping *mapping)
{
    return (struct phys_range){paddr(mapping->start), mapping->bytes};
}

static struct phys_range target_range(const struct handover_mapping *mapping)
{
    return (struct phys_range){mapping->target,
                               mapping->state == HANDOVER_MAPPED ? mapping->bytes : 0};
}

static bool next(const struct handover *handover, struct handover_piece *piece,
                 struct phys_range (*range_of)(const struct handover_mapping *))
{
    uint64_t at = phys_range_end(piece->range), entry_end;

    while (!piece->mapping || at == phys_range_end(range_of(piece->mapping))) {
        size_t index = piece->mapping ? (size_t)(piece->mapping - handover->mappings) + 1 : 0;

        if (index == handover->mapping_count)
            return false;
        piece->mapping = &handover->mappings[index];
        at = range_of(piece->mapping).base.value;
    }
    piece->entry = memmap_entry_at(&handover->map, paddr(at), &entry_end);
    piece->range = (struct phys_range){
        paddr(at), min_u64(entry_end, phys_range_end(range_of(piece->mapping))) - at};
    return true;
}

bool handover_next_piece(const struct handover *handover, struct handover_piece *piece)
{
    return next(handover, piece, own_range);
}

bool handover_next_target(const struct handover *handover, struct handover_piece *piece)
{
    return next(handover, piece, target_range);
}
