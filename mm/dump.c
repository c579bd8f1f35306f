/* Listing a space as merged ranges. */
#include "mm/update.h"

struct dump {
    const struct paging_format *format;
    mm_dump_function *report;
    void *context;
    struct mm_mapping pending;
};

static bool continues(const struct mm_mapping *before, const struct mm_mapping *after)
{
    return before->start.value + before->bytes == after->start.value &&
           before->target.value + before->bytes == after->target.value &&
           before->attrs == after->attrs && before->page_bytes == after->page_bytes;
}

static void add_leaf(struct dump *dump, unsigned level, uint64_t leaf, uint64_t address)
{
    struct mm_mapping mapping = {
        .start = vaddr(address),
        .target = paddr(entry_target(dump->format, leaf)),
        .bytes = entry_bytes(dump->format, level),
        .attrs = dump->format->attrs(leaf),
        .page_bytes = BIT(paging_leaf_shift(dump->format, level, leaf)),
    };

    if (continues(&dump->pending, &mapping)) {
        dump->pending.bytes += mapping.bytes;
        return;
    }
    if (dump->pending.bytes)
        dump->report(&dump->pending, dump->context);
    dump->pending = mapping;
}

static void dump_table(struct dump *dump, struct table table, uint64_t start)
{
    for (size_t i = 0; i < table_length(dump->format); i++) {
        uint64_t entry = table_read(table, i);
        uint64_t address = start + i * entry_bytes(dump->format, table.level);

        if (entry_is_table(dump->format, table.level, entry))
            dump_table(dump, table_child(dump->format, table, entry), address);
        else if (entry)
            add_leaf(dump, table.level, entry, address);
    }
}

enum error mm_dump(struct mm_space *space, mm_dump_function *report, void *context)
{
    struct dump dump = {.format = space->format, .report = report, .context = context};

    TRY(lock_acquire(&space->lock));
    dump_table(&dump, (struct table){space->root, space->format->levels - 1, true}, 0);
    if (dump.pending.bytes)
        report(&dump.pending, context);
    lock_release(&space->lock);
    return OK;
}
