#include "tests/host/mm/mm_tlb.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tests/host/expect.h"

#define MAX_TABLES 1024
#define MAX_STALE 16384

enum reach {
    UNLINKED,
    LINKED,
    CACHED, /* unlinked, but a cached link may still lead to it */
};

struct watched {
    const uint64_t *entries;
    uint64_t *seen; /* if linked, at the last look; otherwise at the last barrier */
    enum reach reach;
    unsigned level;
    uint64_t start;
};

struct span {
    uint64_t start;
    uint64_t end;
};

static struct {
    const struct manual_format *format;
    size_t length;
    size_t table_bytes;
    struct watched tables[MAX_TABLES];
    size_t table_count;
    struct span stale[MAX_STALE];
    size_t stale_count;
    bool unpublished;
} tlb;

static struct watched *find(uint64_t address)
{
    for (size_t i = 0; i < tlb.table_count; i++) {
        if (identity_paddr(tlb.tables[i].entries).value == address)
            return &tlb.tables[i];
    }
    fail_msg("%" PRIx64 " is not an allocated table", address);
    return NULL;
}

static uint64_t address_of(const struct watched *table, size_t index)
{
    return table->start + index * tlb.format->entry_bytes[table->level];
}

static struct span reach_of(const struct watched *table, size_t index, struct manual_entry entry)
{
    uint64_t start = align_down(address_of(table, index), entry.reach_bytes);

    return (struct span){start, start + entry.reach_bytes};
}

static bool has_changed(const struct watched *table)
{
    return memcmp(table->entries, table->seen, tlb.table_bytes) != 0;
}

static void add_stale(struct span span)
{
    struct span *last = tlb.stale_count ? &tlb.stale[tlb.stale_count - 1] : NULL;

    if (last && last->start == span.start && last->end == span.end)
        return;
    assert_true(tlb.stale_count < MAX_STALE);
    tlb.stale[tlb.stale_count++] = span;
}

static void unlink_tree(struct watched *table)
{
    table->reach = CACHED;
    for (size_t i = 0; table->level > 0 && i < tlb.length; i++) {
        struct manual_entry entry = manual_decode(tlb.format, table->level, table->seen[i]);

        if (entry.kind == MANUAL_TABLE)
            unlink_tree(find(entry.address));
    }
}

static void note_lost_entries(const struct watched *table)
{
    for (size_t i = 0; i < tlb.length; i++) {
        if (table->seen[i] == table->entries[i])
            continue;

        struct manual_entry old = manual_decode(tlb.format, table->level, table->seen[i]);
        if (old.attrs & PAGE_PINNED)
            fail_msg("the pinned page at %" PRIx64 " was broken", address_of(table, i));
        if (old.kind != MANUAL_INVALID)
            add_stale(reach_of(table, i, old));
        if (old.kind == MANUAL_TABLE)
            unlink_tree(find(old.address));
    }
}

static void check_run(const struct watched *table, size_t first, size_t count)
{
    const uint64_t *run = &table->entries[first];
    uint64_t size = tlb.format->entry_bytes[table->level];
    bool marked = false;
    bool uniform = true;

    for (size_t i = 0; i < count; i++) {
        marked |= manual_decode(tlb.format, table->level, run[i]).contiguous;
        uniform &= run[i] == run[0] + i * size;
    }
    if (marked && !uniform)
        fail_msg("the run at %" PRIx64 " is not whole and uniform", address_of(table, first));
    if (marked && manual_decode(tlb.format, table->level, run[0]).address % (count * size))
        fail_msg("the run at %" PRIx64 " is not aligned", address_of(table, first));
}

static void note_new_entries(struct watched *table);

static void link_table(struct watched *table, unsigned level, uint64_t start)
{
    if (table->reach != UNLINKED)
        fail_msg("the table for %" PRIx64 " is linked twice", start);
    if (has_changed(table))
        fail_msg("the table for %" PRIx64 " was linked before it was published", start);
    *table = (struct watched){table->entries, table->seen, LINKED, level, start};
    memset(table->seen, 0, tlb.table_bytes);
    note_new_entries(table);
}

static void note_new_entry(const struct watched *table, size_t index)
{
    struct manual_entry entry = manual_decode(tlb.format, table->level, table->entries[index]);

    if (entry.kind == MANUAL_INVALID)
        return;

    struct span span = reach_of(table, index, entry);
    for (size_t i = 0; i < tlb.stale_count; i++) {
        if (span.start < tlb.stale[i].end && tlb.stale[i].start < span.end)
            fail_msg("%" PRIx64 " was made while an older entry may be cached", span.start);
    }
    tlb.unpublished = true;
    if (entry.kind == MANUAL_TABLE)
        link_table(find(entry.address), table->level - 1, span.start);
}

static void note_new_entries(struct watched *table)
{
    size_t run = tlb.format->run_entries[table->level];
    size_t checked = 0;

    for (size_t i = 0; i < tlb.length; i++) {
        if (table->seen[i] == table->entries[i])
            continue;
        if (run && i >= checked) {
            check_run(table, align_down(i, run), run);
            checked = align_up(i + 1, run);
        }
        note_new_entry(table, i);
        table->seen[i] = table->entries[i];
    }
}

static void look(void)
{
    struct watched *changed[MAX_TABLES];
    size_t count = 0;

    for (size_t i = 0; i < tlb.table_count; i++) {
        if (tlb.tables[i].reach == LINKED && has_changed(&tlb.tables[i]))
            changed[count++] = &tlb.tables[i];
    }
    for (size_t i = 0; i < count; i++)
        note_lost_entries(changed[i]);
    for (size_t i = 0; i < count; i++)
        note_new_entries(changed[i]);
}

void tlb_table_allocated(uint64_t *entries)
{
    assert_true(tlb.table_count < MAX_TABLES);
    tlb.tables[tlb.table_count++] = (struct watched){
        .entries = entries,
        .seen = memcpy(malloc(tlb.table_bytes), entries, tlb.table_bytes),
    };
}

void tlb_table_freed(const uint64_t *entries)
{
    struct watched *table = find(identity_paddr(entries).value);

    if (table->reach != UNLINKED)
        fail_msg("the table for %" PRIx64 " was freed before its invalidation", table->start);
    free(table->seen);
    *table = tlb.tables[--tlb.table_count];
}

void tlb_publish(void)
{
    look();
    for (size_t i = 0; i < tlb.table_count; i++) {
        if (tlb.tables[i].reach == UNLINKED)
            memcpy(tlb.tables[i].seen, tlb.tables[i].entries, tlb.table_bytes);
    }
    tlb.unpublished = false;
}

void tlb_invalidate(uint64_t start, uint64_t bytes)
{
    size_t kept = 0;

    tlb_publish();
    for (size_t i = 0; i < tlb.stale_count; i++) {
        if (tlb.stale[i].start < start || tlb.stale[i].end > start + bytes)
            tlb.stale[kept++] = tlb.stale[i];
    }
    tlb.stale_count = kept;
    for (struct watched *table = tlb.tables; table < tlb.tables + tlb.table_count; table++) {
        if (table->reach == CACHED && table->start >= start &&
            address_of(table, tlb.length) <= start + bytes)
            table->reach = UNLINKED;
    }
}

void tlb_operation_ended(void)
{
    look();
    if (tlb.stale_count)
        fail_msg("%" PRIx64 " was never invalidated", tlb.stale[0].start);
    if (tlb.unpublished)
        fail_msg("%s", "new entries were never published");
}

void tlb_start(const struct manual_format *format, uint64_t *root)
{
    tlb.format = format;
    tlb.length = manual_table_length(format);
    tlb.table_bytes = format->entry_bytes[0];
    tlb.stale_count = 0;
    tlb.unpublished = false;
    tlb_table_allocated(root);
    link_table(&tlb.tables[0], format->levels - 1, 0);
}

void tlb_stop(void)
{
    while (tlb.table_count)
        free(tlb.tables[--tlb.table_count].seen);
}
