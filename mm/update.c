#include "mm/update.h"

#include <string.h>

#include "mm/grace.h"

static size_t table_bytes(const struct mm_space *space)
{
    return paging_page_bytes(space->format);
}

static uint64_t *table_alloc(struct mm_space *space)
{
    uint64_t *entries = space->backend->alloc_table(space->backend, table_bytes(space));

    if (entries)
        space->table_count++;
    return entries;
}

static void table_free(struct mm_space *space, uint64_t *entries)
{
    space->backend->free_table(space->backend, entries, table_bytes(space));
    space->table_count--;
}

static void table_free_tree(struct mm_space *space, struct table table)
{
    for (size_t i = 0; table.level > 0 && i < table_length(space->format); i++) {
        uint64_t entry = table_read(table, i);
        if (entry_is_table(space->format, table.level, entry))
            table_free_tree(space, table_child(space->format, table, entry));
    }
    table_free(space, table.entries);
}

static void free_retired_before(struct mm_space *space, uint64_t epoch)
{
    size_t kept = 0;

    for (size_t i = 0; i < space->retired_count; i++) {
        struct mm_retired retired = space->retired[i];
        if (retired.epoch < epoch)
            table_free_tree(space, (struct table){retired.table, retired.level, false});
        else
            space->retired[kept++] = retired;
    }
    space->retired_count = kept;
}

/*
 * Frees the tables that were retired up to this epoch. It does not check the readers again after
 * the wait: a delayed reader may then show an old epoch, but it can no longer reach these tables.
 */
static enum error wait_and_free(struct mm_space *space, uint64_t last_epoch)
{
    TRY(grace_wait(last_epoch));
    free_retired_before(space, last_epoch + 1);
    return OK;
}

/* Queues a table to be freed. After a timeout it is leaked, as a reader or TLB may still use it. */
static void retire(struct update *update, struct table table)
{
    struct mm_space *space = update->space;

    if (update->wait_error == OK && space->retired_count == MM_RETIRED_SLOTS)
        update->wait_error = wait_and_free(space, space->retired[0].epoch);
    if (update->wait_error == OK) {
        space->retired[space->retired_count++] =
            (struct mm_retired){table.entries, table.level, grace_end_epoch()};
    }
}

enum error mm_space_init(struct mm_space *space, const struct paging_format *format,
                         struct mm_backend *backend)
{
    *space = (struct mm_space){
        .lookup = mm_lookup_for(format),
        .format = format,
        .backend = backend,
    };
    space->root = table_alloc(space);
    if (!space->root)
        return ERR_NO_MEMORY;
    memset(space->root, 0, table_bytes(space));
    table_write_back(space, space->root, table_length(format));
    return OK;
}

enum error mm_reclaim(struct mm_space *space)
{
    TRY(lock_acquire(&space->lock));
    enum error error = wait_and_free(space, grace_end_epoch());
    lock_release(&space->lock);
    return error;
}

enum error mm_space_destroy(struct mm_space *space)
{
    if (space->live)
        return ERR_BUSY;
    if (!space->root)
        return OK;
    TRY(mm_reclaim(space));
    table_free_tree(space, (struct table){space->root, space->format->levels - 1, false});
    space->root = NULL;
    return OK;
}

enum error update_begin(struct update *update, struct mm_space *space, vaddr_t start,
                        uint64_t bytes, uint64_t page_bytes)
{
    const struct paging_format *format = space->format;
    uint64_t limit = BIT(format->address_bits);
    uint64_t largest = space->backend->largest_page_bytes;

    if (!is_aligned(start.value | bytes | page_bytes, paging_page_bytes(format)))
        return ERR_ALIGNMENT;
    if (bytes == 0 || start.value >= limit || bytes > limit - start.value)
        return ERR_RANGE;
    largest = min_u64(largest ? largest : limit, page_bytes ? page_bytes : limit);
    *update = (struct update){
        .space = space,
        .format = format,
        .largest_page_bytes = max_u64(largest, paging_page_bytes(format)),
    };
    return lock_acquire(&space->lock);
}

static uint64_t *take_spare(struct update *update)
{
    uint64_t *entries = update->spare;

    update->spare = identity_pointer(paddr(entries[0]));
    return entries;
}

enum error update_end(struct update *update, enum error error)
{
    struct mm_space *space = update->space;

    if (space->live)
        space->backend->publish(space->backend);
    while (update->spare)
        table_free(space, take_spare(update));
    if (space->retired_count)
        free_retired_before(space, grace_oldest_epoch());
    lock_release(&space->lock);
    return error != OK ? error : update->wait_error;
}

enum error update_check_attrs(const struct update *update, page_attrs attrs)
{
    bool executable = attrs & (PAGE_EXEC | PAGE_USER_EXEC);

    if (attrs & ~update->format->supported)
        return ERR_UNSUPPORTED;
    /* Instructions are fetched speculatively even from Device memory, unless that is forbidden. */
    if (executable && (attrs & PAGE_WRITE || page_type_of(attrs) != PAGE_RAM))
        return ERR_INVALID;
    return attrs & (attrs & PAGE_USER ? PAGE_EXEC : PAGE_USER_EXEC) ? ERR_INVALID : OK;
}

enum error update_reserve(struct update *update, size_t tables)
{
    struct mm_space *space = update->space;

    while (tables > 0) {
        uint64_t *entries = table_alloc(space);

        if (entries) {
            entries[0] = identity_paddr(update->spare).value;
            update->spare = entries;
            tables--;
        } else if (space->retired_count) {
            TRY(wait_and_free(space, grace_end_epoch()));
        } else {
            return ERR_NO_MEMORY;
        }
    }
    return OK;
}

struct table update_new_table(struct update *update, struct table parent)
{
    return (struct table){take_spare(update), parent.level - 1, false};
}

size_t update_leaves_that_fit(const struct update *update, unsigned level, uint64_t address,
                              uint64_t target, uint64_t bytes)
{
    struct mm_backend *backend = update->space->backend;
    uint64_t size = entry_bytes(update->format, level);

    if (level > update->format->top_leaf_level || size > update->largest_page_bytes ||
        !is_aligned(address | target, size))
        return 0;
    if (level > 0 && backend->uniform_bytes)
        bytes = min_u64(bytes, backend->uniform_bytes(backend, paddr(target)));
    return bytes >> paging_shift(update->format, level);
}

static void fill_row(struct table table, size_t index, struct row row)
{
    typedef uint64_t entry_pair __attribute__((vector_size(16)));
    uint64_t *entries = &table.entries[index];
    entry_pair pair = {row.first, row.first + row.step};
    /* A wide store may tear, so it is only for a table that nothing else can read yet. */
    size_t paired = table.linked ? 0 : align_down(row.count, 2);

#pragma GCC unroll 8
    for (size_t i = 0; i < paired; i += 2) {
        memcpy(&entries[i], &pair, sizeof(pair));
        pair += 2 * row.step;
    }
    for (size_t i = paired; i < row.count; i++)
        __atomic_store_n(&entries[i], row.first + i * row.step, __ATOMIC_RELAXED);
}

void update_fill_leaves(const struct paging_format *format, struct table table,
                        const struct mm_mapping *leaves)
{
    uint64_t size = entry_bytes(format, table.level);
    uint64_t run_length = BIT(format->run_shift[table.level]);
    uint64_t first = format->leaf_bits(leaves->attrs, table.level) | leaves->target.value;
    size_t index = paging_index(format, table.level, leaves->start.value);
    size_t end = index + leaves->bytes / size;
    size_t runs_start = align_up(index, run_length);
    size_t runs_end = align_down(end, run_length);

    /* Hardware may record a use in any entry of a run, so tracked pages stand alone. */
    if (run_length == 1 || runs_start >= runs_end || size * run_length > leaves->page_bytes ||
        !is_aligned(leaves->start.value ^ leaves->target.value, size * run_length) ||
        leaves->attrs & PAGE_TRACK) {
        fill_row(table, index, (struct row){first, size, end - index});
        return;
    }
    uint64_t first_in_run = (first + (runs_start - index) * size) | format->run_bit;
    uint64_t first_after = first + (runs_end - index) * size;

    fill_row(table, index, (struct row){first, size, runs_start - index});
    fill_row(table, runs_start, (struct row){first_in_run, size, runs_end - runs_start});
    fill_row(table, runs_end, (struct row){first_after, size, end - runs_end});
}

void update_link(struct update *update, struct table parent, uint64_t address, struct table child)
{
    struct mm_space *space = update->space;
    uint64_t *slot = &parent.entries[paging_index(update->format, parent.level, address)];

    table_write_back(space, child.entries, table_length(update->format));
    /* Orders the child's entries before the link, for hardware's walks. */
    if (parent.linked && space->live)
        space->backend->publish(space->backend);
    /* The same for lookups; pairs with cpu_load_entry(). */
    __atomic_store_n(slot, update->format->table_entry(identity_paddr(child.entries)),
                     __ATOMIC_RELEASE);
    if (parent.linked)
        table_write_back(space, slot, 1);
}

static void break_row(struct update *update, struct table table, uint64_t address, size_t count)
{
    const struct paging_format *format = update->format;
    struct mm_backend *backend = update->space->backend;
    size_t index = paging_index(format, table.level, address);

    /* Release: a lookup that reads a broken link must still see the table behind it. */
    for (size_t i = index; i < index + count; i++)
        __atomic_store_n(&table.entries[i], format->broken(table_read(table, i)), __ATOMIC_RELEASE);
    table_write_back(update->space, &table.entries[index], count);

    enum error error =
        backend->invalidate(backend, vaddr(address), count * entry_bytes(format, table.level));
    if (error != OK)
        update->wait_error = error;
}

void update_replace(struct update *update, struct table table, uint64_t address, struct row row)
{
    const struct paging_format *format = update->format;
    struct mm_space *space = update->space;
    size_t index = paging_index(format, table.level, address);
    uint64_t old = table_read(table, index);
    bool walked = table.linked && space->live;

    if (entry_is_table(format, table.level, row.first))
        table_write_back(space, table_child(format, table, row.first).entries,
                         table_length(format));
    if (walked) {
        atomic_fetch_add(&space->break_sequence, 1);
        break_row(update, table, address, row.count);
    }
    /* Release: orders a new table's entries before its link; pairs with cpu_load_entry(). */
    for (size_t i = 0; i < row.count; i++)
        __atomic_store_n(&table.entries[index + i], row.first + i * row.step, __ATOMIC_RELEASE);
    if (table.linked)
        table_write_back(space, &table.entries[index], row.count);
    if (walked) {
        space->backend->publish(space->backend);
        atomic_fetch_add(&space->break_sequence, 1);
    }
    if (entry_is_table(format, table.level, old))
        retire(update, table_child(format, table, old));
}

size_t table_count_alike(const struct paging_format *format, struct table table, size_t index,
                         size_t limit, uint64_t same_bits)
{
    uint64_t first = table_read(table, index);
    uint64_t size = entry_bytes(format, table.level);
    size_t count = 1;

    if (!first || entry_is_table(format, table.level, first))
        return 0;
    for (; count < limit; count++) {
        uint64_t entry = table_read(table, index + count);

        if (!entry || entry_is_table(format, table.level, entry) || (entry ^ first) & same_bits ||
            entry_target(format, entry) != entry_target(format, first) + count * size ||
            format->attrs(entry) != format->attrs(first))
            break;
    }
    return count;
}
