/* Collapsing: small pages that continue each other become runs and blocks, from the bottom up. */
#include "mm/update.h"

/* Whether `count` leaves from `index` on could be one page. */
static bool can_merge(const struct update *update, struct table table, size_t index, size_t count)
{
    const struct paging_format *format = update->format;
    uint64_t first = table_read(table, index);
    uint64_t bytes = count * entry_bytes(format, table.level);

    return bytes <= update->largest_page_bytes && is_aligned(entry_target(format, first), bytes) &&
           !(format->attrs(first) & PAGE_PINNED && update->space->live) &&
           table_count_alike(format, table, index, count, 0) == count;
}

static uint64_t merged_leaf(const struct paging_format *format, unsigned level, uint64_t first)
{
    return format->leaf_bits(format->attrs(first), level) | entry_target(format, first);
}

static bool merge_into_block(struct update *update, struct table table, struct table child,
                             uint64_t start)
{
    const struct paging_format *format = update->format;
    uint64_t first = table_read(child, 0);

    if (!can_merge(update, child, 0, table_length(format)) ||
        !update_leaves_that_fit(update, table.level, start, entry_target(format, first),
                                entry_bytes(format, table.level)))
        return false;
    update_replace(update, table, start,
                   (struct row){merged_leaf(format, table.level, first), 0, 1});
    return true;
}

static void merge_into_runs(struct update *update, struct table table, uint64_t start, uint64_t end)
{
    const struct paging_format *format = update->format;
    size_t length = BIT(format->run_shift[table.level]);
    uint64_t size = entry_bytes(format, table.level);
    uint64_t run_bytes = size * length;

    if (length == 1)
        return;
    for (start = align_up(start, run_bytes); start + run_bytes <= end; start += run_bytes) {
        size_t index = paging_index(format, table.level, start);
        uint64_t first = table_read(table, index);

        if (!(first & format->run_bit) && can_merge(update, table, index, length)) {
            uint64_t leaf = merged_leaf(format, table.level, first) | format->run_bit;
            update_replace(update, table, start, (struct row){leaf, size, length});
        }
    }
}

/* Runs come last, and only in tables that stay, so that no entry is broken to no purpose. */
static void merge_children(struct update *update, struct table table, uint64_t start, uint64_t end)
{
    const struct paging_format *format = update->format;

    for (uint64_t next; table.level > 0 && start < end; start = next) {
        uint64_t entry = table_read(table, paging_index(format, table.level, start));

        next = entry_end(format, table.level, start, end);
        if (!entry_is_table(format, table.level, entry))
            continue;

        struct table child = table_child(format, table, entry);
        bool whole = next - start == entry_bytes(format, table.level);

        merge_children(update, child, start, next);
        if (!whole || !merge_into_block(update, table, child, start))
            merge_into_runs(update, child, start, next);
    }
}

enum error mm_collapse(struct mm_space *space, vaddr_t start, uint64_t bytes)
{
    struct update update;

    TRY(update_begin(&update, space, start, bytes, 0));
    merge_children(&update, update_root(&update), start.value, start.value + bytes);
    merge_into_runs(&update, update_root(&update), start.value, start.value + bytes);
    return update_end(&update, OK);
}
