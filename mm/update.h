/* Inside the engine: what mapping, changing and collapsing have in common. */
#pragma once

#include "mm/space.h"

/* One operation, from taking the lock to dropping it. */
struct update {
    struct mm_space *space;
    const struct paging_format *format;
    uint64_t largest_page_bytes;
    uint64_t *spare;       /* reserved tables, linked through their first entries */
    enum error wait_error; /* from a TLB or a reader that did not answer */
};

/* One table, or a place where the table would go if `entries` is NULL. */
struct table {
    uint64_t *entries;
    unsigned level;
    bool linked; /* reachable from the root, so that lookups and perhaps hardware can see it */
};

/* A row of entries, each `step` above the one before. */
struct row {
    uint64_t first;
    uint64_t step;
    size_t count;
};

/* Checks the range and takes the lock. `page_bytes` caps the page size, unless it is 0. */
MUST_CHECK enum error update_begin(struct update *update, struct mm_space *space, vaddr_t start,
                                   uint64_t bytes, uint64_t page_bytes);

/* Publishes, frees what can be freed, drops the lock, and returns the operation's result. */
MUST_CHECK enum error update_end(struct update *update, enum error error);

MUST_CHECK enum error update_check_attrs(const struct update *update, page_attrs attrs);
MUST_CHECK enum error update_reserve(struct update *update, size_t tables);

/* Takes a reserved table, with any contents, for the level below the parent's. */
struct table update_new_table(struct update *update, struct table parent);

/* How many whole leaves of this level fit in `bytes` at these addresses. */
size_t update_leaves_that_fit(const struct update *update, unsigned level, uint64_t address,
                              uint64_t target, uint64_t bytes);

/* Fills entries that are empty or not yet linked, and makes a run of each whole, aligned group. */
void update_fill_leaves(const struct paging_format *format, struct table table,
                        const struct mm_mapping *leaves);

/* Links a filled table into an empty entry. */
void update_link(struct update *update, struct table parent, uint64_t address, struct table child);

/*
 * The only way that an entry in use changes. Replaces a row from `address` on, by
 * break-before-make if hardware can see it. The row is all leaves, or one link: that table is
 * then retired.
 */
void update_replace(struct update *update, struct table table, uint64_t address, struct row row);

/* Follows stores to a linked table, and precedes the linking of a new one. */
static inline void table_write_back(const struct mm_space *space, const uint64_t *entries,
                                    size_t count)
{
    if (UNLIKELY(space->backend->write_back))
        space->backend->write_back(space->backend, entries, count);
}

static inline struct table update_root(const struct update *update)
{
    return (struct table){update->space->root, update->format->levels - 1, true};
}

static inline uint64_t entry_bytes(const struct paging_format *format, unsigned level)
{
    return BIT(paging_shift(format, level));
}

static inline size_t table_length(const struct paging_format *format)
{
    return BIT(paging_index_bits(format));
}

/* Atomic, because hardware may set accessed and dirty bits at any time. */
static inline uint64_t table_read(struct table table, size_t index)
{
    return table.entries ? __atomic_load_n(&table.entries[index], __ATOMIC_RELAXED) : 0;
}

static inline bool entry_is_table(const struct paging_format *format, unsigned level,
                                  uint64_t entry)
{
    return level > 0 && entry && format->is_table(entry);
}

static inline uint64_t entry_target(const struct paging_format *format, uint64_t entry)
{
    return entry & format->address_mask;
}

static inline struct table table_child(const struct paging_format *format, struct table parent,
                                       uint64_t entry)
{
    return (struct table){identity_pointer(paddr(entry_target(format, entry))), parent.level - 1,
                          parent.linked};
}

/* Where the entry that holds the address ends, or `end` if that comes first. */
static inline uint64_t entry_end(const struct paging_format *format, unsigned level,
                                 uint64_t address, uint64_t end)
{
    return min_u64(align_up(address + 1, entry_bytes(format, level)), end);
}

/*
 * How many leaves from `index` on, up to `limit`, continue the first in address, attributes and
 * `same_bits`. Zero if the first is no leaf.
 */
size_t table_count_alike(const struct paging_format *format, struct table table, size_t index,
                         size_t limit, uint64_t same_bits);
