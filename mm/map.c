/* Mapping: one descent that checks and counts, and the same descent again that writes. */
#include <string.h>

#include "mm/update.h"

struct mapper {
    struct update update;
    page_attrs attrs;
    uint64_t offset; /* from an address to its target */
    bool writing;
    size_t tables_needed;
};

static enum error map_range(struct mapper *mapper, struct table table, uint64_t start,
                            uint64_t end);

static enum error map_leaves(struct mapper *mapper, struct table table, uint64_t start,
                             size_t count)
{
    const struct paging_format *format = mapper->update.format;

    if (mapper->writing) {
        struct mm_mapping leaves = {
            .start = vaddr(start),
            .target = paddr(start + mapper->offset),
            .bytes = count * entry_bytes(format, table.level),
            .attrs = mapper->attrs,
            .page_bytes = mapper->update.largest_page_bytes,
        };
        update_fill_leaves(format, table, &leaves);
        if (table.linked)
            table_write_back(mapper->update.space,
                             &table.entries[paging_index(format, table.level, start)], count);
        return OK;
    }
    /* No table is ever left empty, so a link in the way means a mapping in the way. */
    size_t index = paging_index(format, table.level, start);
    for (size_t i = 0; table.entries && i < count; i++) {
        if (table_read(table, index + i))
            return ERR_EXISTS;
    }
    return OK;
}

/* Builds the table while it is unlinked, writing each of its entries once, and links it last. */
static enum error map_in_new_table(struct mapper *mapper, struct table parent, uint64_t start,
                                   uint64_t end)
{
    const struct paging_format *format = mapper->update.format;

    if (!mapper->writing) {
        mapper->tables_needed++;
        return map_range(mapper, (struct table){.level = parent.level - 1}, start, end);
    }
    struct table child = update_new_table(&mapper->update, parent);
    size_t first = paging_index(format, child.level, start);
    size_t after = paging_index(format, child.level, end - 1) + 1;

    memset(child.entries, 0, first * sizeof(uint64_t));
    memset(child.entries + after, 0, (table_length(format) - after) * sizeof(uint64_t));
    TRY(map_range(mapper, child, start, end));
    update_link(&mapper->update, parent, start, child);
    return OK;
}

static enum error map_range(struct mapper *mapper, struct table table, uint64_t start, uint64_t end)
{
    const struct paging_format *format = mapper->update.format;

    while (start < end) {
        size_t leaves = update_leaves_that_fit(&mapper->update, table.level, start,
                                               start + mapper->offset, end - start);
        if (leaves) {
            TRY(map_leaves(mapper, table, start, leaves));
            start += leaves * entry_bytes(format, table.level);
            continue;
        }
        uint64_t next = entry_end(format, table.level, start, end);
        /* A new table holds nothing yet in the range that is being mapped. */
        uint64_t entry =
            table.linked ? table_read(table, paging_index(format, table.level, start)) : 0;

        if (!entry)
            TRY(map_in_new_table(mapper, table, start, next));
        else if (entry_is_table(format, table.level, entry))
            TRY(map_range(mapper, table_child(format, table, entry), start, next));
        else
            return ERR_EXISTS;
        start = next;
    }
    return OK;
}

static enum error check_target(const struct mm_space *space, paddr_t target, uint64_t bytes)
{
    uint64_t page_bytes = paging_page_bytes(space->format);
    uint64_t limit = space->format->address_mask + page_bytes;

    if (space->backend->physical_bits)
        limit = min_u64(limit, BIT(space->backend->physical_bits));
    if (!is_aligned(target.value, page_bytes))
        return ERR_ALIGNMENT;
    return target.value >= limit || bytes > limit - target.value ? ERR_RANGE : OK;
}

static enum error map_locked(struct mapper *mapper, const struct mm_mapping *request)
{
    struct table root = update_root(&mapper->update);
    uint64_t end = request->start.value + request->bytes;

    TRY(check_target(mapper->update.space, request->target, request->bytes));
    TRY(update_check_attrs(&mapper->update, request->attrs));
    TRY(map_range(mapper, root, request->start.value, end));
    TRY(update_reserve(&mapper->update, mapper->tables_needed));
    mapper->writing = true;
    return map_range(mapper, root, request->start.value, end);
}

enum error mm_map(struct mm_space *space, const struct mm_mapping *request)
{
    struct mapper mapper = {
        .attrs = request->attrs,
        .offset = request->target.value - request->start.value,
    };

    TRY(update_begin(&mapper.update, space, request->start, request->bytes, request->page_bytes));
    return update_end(&mapper.update, map_locked(&mapper, request));
}
