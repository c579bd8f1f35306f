/*
 * Unmapping, protecting, retyping and splitting are one operation: split whatever straddles the
 * range or is too large, then rewrite the leaves inside. A first descent checks and counts.
 */
#include "mm/update.h"

struct change {
    struct update update;
    bool unmap;
    page_attrs keep; /* the new attributes are (old & keep) | set */
    page_attrs set;
    uint64_t page_limit_bytes;
    size_t tables_needed;
    bool leaves_cache;
};

static page_attrs changed_attrs(const struct change *change, uint64_t leaf)
{
    return (change->update.format->attrs(leaf) & change->keep) | change->set;
}

/* Whether the leaf must be rewritten. Accessed and dirty bits count only for mm_protect(). */
static bool alters(const struct change *change, uint64_t leaf, uint64_t replacement)
{
    if (change->keep & PAGE_TRACK)
        return changed_attrs(change, leaf) != change->update.format->attrs(leaf);
    return replacement != leaf;
}

/* Whether the page of this size at `start` can be changed as one. */
static bool stays_whole(const struct change *change, uint64_t size, uint64_t start, uint64_t end)
{
    return size <= change->page_limit_bytes && is_aligned(start, size) && end - start >= size;
}

/* The tables that it takes to change a range within one leaf. */
static size_t tables_to_split(const struct change *change, unsigned level, uint64_t start,
                              uint64_t end)
{
    const struct paging_format *format = change->update.format;
    size_t tables = 1;

    if (level == 0 || stays_whole(change, entry_bytes(format, level), start, end))
        return 0;
    for (uint64_t next; level > 1 && start < end; start = next) {
        next = entry_end(format, level - 1, start, end);
        tables += tables_to_split(change, level - 1, start, next);
    }
    return tables;
}

static enum error plan_leaf(struct change *change, unsigned level, uint64_t leaf, uint64_t start,
                            uint64_t end)
{
    page_attrs attrs = change->update.format->attrs(leaf);

    if (attrs & PAGE_PINNED && change->update.space->live)
        return ERR_BUSY;
    if (!change->unmap) {
        page_attrs changed = changed_attrs(change, leaf);

        TRY(update_check_attrs(&change->update, changed));
        if (page_type_of(attrs) == PAGE_RAM && page_type_of(changed) != PAGE_RAM)
            change->leaves_cache = true;
    }
    change->tables_needed += tables_to_split(change, level, start, end);
    return OK;
}

static enum error plan(struct change *change, struct table table, uint64_t start, uint64_t end)
{
    const struct paging_format *format = change->update.format;

    for (uint64_t next; start < end; start = next) {
        uint64_t entry = table_read(table, paging_index(format, table.level, start));

        next = entry_end(format, table.level, start, end);
        if (entry_is_table(format, table.level, entry))
            TRY(plan(change, table_child(format, table, entry), start, next));
        else if (entry)
            TRY(plan_leaf(change, table.level, entry, start, next));
        else if (!change->unmap)
            return ERR_UNMAPPED;
    }
    return OK;
}

static void apply(struct change *change, struct table table, uint64_t start, uint64_t end);

/* A run is broken whole, even when only one of its entries is to change. */
static void dissolve_run(struct change *change, struct table table, uint64_t address)
{
    const struct paging_format *format = change->update.format;
    uint64_t size = entry_bytes(format, table.level);
    size_t length = BIT(format->run_shift[table.level]);
    uint64_t start = align_down(address, size * length);
    uint64_t first = table_read(table, paging_index(format, table.level, start));

    update_replace(&change->update, table, start,
                   (struct row){first & ~format->run_bit, size, length});
}

/* Changes the smaller pages before their table is linked, so the block is broken only once. */
static void split_block(struct change *change, struct table table, uint64_t leaf, uint64_t start,
                        uint64_t end)
{
    const struct paging_format *format = change->update.format;
    struct table child = update_new_table(&change->update, table);
    struct mm_mapping block = {
        .start = vaddr(align_down(start, entry_bytes(format, table.level))),
        .target = paddr(entry_target(format, leaf)),
        .bytes = entry_bytes(format, table.level),
        .attrs = format->attrs(leaf),
        .page_bytes = change->update.largest_page_bytes,
    };

    update_fill_leaves(format, child, &block);
    apply(change, child, start, end);
    update_replace(&change->update, table, block.start.value,
                   (struct row){format->table_entry(identity_paddr(child.entries)), 0, 1});
}

/* Rewrites as many whole pages as one break can cover, and returns where they end. */
static uint64_t rewrite_leaves(struct change *change, struct table table, uint64_t leaf,
                               uint64_t start, uint64_t end)
{
    const struct paging_format *format = change->update.format;
    uint64_t size = entry_bytes(format, table.level);
    uint64_t whole = align_down(end - start, BIT(paging_leaf_shift(format, table.level, leaf)));
    struct row row = {
        .count = table_count_alike(format, table, paging_index(format, table.level, start),
                                   whole / size, ~format->address_mask),
    };

    if (!change->unmap) {
        page_attrs attrs = changed_attrs(change, leaf);

        row.first = format->leaf_bits(attrs, table.level) | entry_target(format, leaf) |
                    (attrs & PAGE_TRACK ? 0 : leaf & format->run_bit);
        row.step = size;
    }
    if (alters(change, leaf, row.first))
        update_replace(&change->update, table, start, row);
    return start + row.count * size;
}

static bool is_empty(const struct paging_format *format, struct table table)
{
    for (size_t i = 0; i < table_length(format); i++) {
        if (table_read(table, i))
            return false;
    }
    return true;
}

static void apply_below(struct change *change, struct table table, uint64_t link, uint64_t start,
                        uint64_t end)
{
    const struct paging_format *format = change->update.format;
    struct table child = table_child(format, table, link);
    uint64_t size = entry_bytes(format, table.level);
    bool goes_whole = change->unmap && end - start == size;

    if (!goes_whole)
        apply(change, child, start, end);
    if (goes_whole || (change->unmap && is_empty(format, child)))
        update_replace(&change->update, table, align_down(start, size), (struct row){.count = 1});
}

static void apply(struct change *change, struct table table, uint64_t start, uint64_t end)
{
    const struct paging_format *format = change->update.format;

    while (start < end) {
        uint64_t entry = table_read(table, paging_index(format, table.level, start));
        uint64_t next = entry_end(format, table.level, start, end);
        uint64_t page_bytes = BIT(paging_leaf_shift(format, table.level, entry));

        if (!entry) {
            /* A hole. plan() lets these through only for an unmap. */
        } else if (entry_is_table(format, table.level, entry)) {
            apply_below(change, table, entry, start, next);
        } else if (stays_whole(change, page_bytes, start, end)) {
            next = rewrite_leaves(change, table, entry, start, end);
        } else if (entry & format->run_bit) {
            dissolve_run(change, table, start);
            next = start;
        } else {
            split_block(change, table, entry, start, next);
        }
        start = next;
    }
}

static enum error change_locked(struct change *change, uint64_t start, uint64_t bytes)
{
    struct mm_space *space = change->update.space;
    struct table root = update_root(&change->update);

    TRY(plan(change, root, start, start + bytes));
    TRY(update_reserve(&change->update, change->tables_needed));
    apply(change, root, start, start + bytes);
    /* Flushes lines that uncached accesses would bypass, now that no CPU can fetch new ones. */
    if (change->leaves_cache && space->live)
        space->backend->flush_cache(space->backend, vaddr(start), bytes);
    return OK;
}

static enum error change_range(struct mm_space *space, vaddr_t start, uint64_t bytes,
                               struct change change)
{
    if (!change.page_limit_bytes)
        change.page_limit_bytes = UINT64_MAX;
    TRY(update_begin(&change.update, space, start, bytes, 0));
    return update_end(&change.update, change_locked(&change, start.value, bytes));
}

enum error mm_unmap(struct mm_space *space, vaddr_t start, uint64_t bytes)
{
    return change_range(space, start, bytes, (struct change){.unmap = true});
}

enum error mm_protect(struct mm_space *space, vaddr_t start, uint64_t bytes, page_attrs permissions)
{
    page_attrs all = PAGE_PERMISSIONS | PAGE_UNREADABLE;

    if (permissions & ~all)
        return ERR_INVALID;
    return change_range(space, start, bytes, (struct change){.keep = ~all, .set = permissions});
}

enum error mm_retype(struct mm_space *space, vaddr_t start, uint64_t bytes, enum page_type type)
{
    if (type & ~PAGE_TYPE_MASK)
        return ERR_INVALID;
    return change_range(space, start, bytes, (struct change){.keep = ~PAGE_TYPE_MASK, .set = type});
}

enum error mm_split(struct mm_space *space, vaddr_t start, uint64_t bytes, uint64_t page_bytes)
{
    if (page_bytes < paging_page_bytes(space->format))
        return ERR_RANGE;
    return change_range(space, start, bytes,
                        (struct change){.keep = ~0U, .page_limit_bytes = page_bytes});
}
