#include "tests/host/mm/mm_rig.h"

#include <stdio.h>
#include <stdlib.h>

#include "arch/cpu.h"
#include "tests/host/mm/mm_tlb.h"

/* Valid in every format, and never a right answer. */
#define POISON 0xa7

struct rig rig;

static size_t formats_begun;

static void take_interrupt(void)
{
    if (rig.interrupt)
        rig.interrupt();
}

static void *alloc_table(struct mm_backend *backend, size_t bytes)
{
    (void)backend;
    take_interrupt();
    assert_int_equal(bytes, rig.page);
    if (!rig.allocations_left || rig.tables >= rig.table_limit)
        return NULL;
    rig.allocations_left--;
    rig.tables++;

    uint64_t *table = memset(aligned_alloc(bytes, bytes), POISON, bytes);
    if (rig.watched)
        tlb_table_allocated(table);
    return table;
}

static void free_table(struct mm_backend *backend, void *table, size_t bytes)
{
    /* Through this pointer, the compiler cannot drop the poisoning as dead. */
    static void (*volatile const release)(void *) = free;

    (void)backend;
    take_interrupt();
    if (rig.watched)
        tlb_table_freed(table);
    rig.tables--;
    release(memset(table, POISON, bytes));
}

static void publish(struct mm_backend *backend)
{
    (void)backend;
    take_interrupt();
    assert_true(rig.space.live);
    if (rig.watched)
        tlb_publish();
}

static enum error invalidate(struct mm_backend *backend, vaddr_t start, uint64_t bytes)
{
    (void)backend;
    take_interrupt();
    assert_true(rig.space.live);
    assert_int_equal(rig.space.break_sequence % 2, 1);
    rig.invalidations++;
    if (rig.watched)
        tlb_invalidate(start.value, bytes);
    return rig.invalidation_result;
}

static void flush_cache(struct mm_backend *backend, vaddr_t start, uint64_t bytes)
{
    (void)backend;
    take_interrupt();
    /* Until then a CPU could fetch the lines again. */
    assert_int_not_equal(page_type_of(rig_translate(start.value).attrs), PAGE_RAM);
    rig.flushed = (struct phys_range){paddr(start.value), bytes};
}

const char *rig_next_format(void)
{
    static char name[40];

    if (formats_begun == MANUAL_FORMAT_COUNT)
        return NULL;

    const struct paging_format *format = paging_formats[formats_begun++];
    snprintf(name, sizeof(name), "%s, %s", format->name, format->regime);
    return name;
}

int rig_use_x86_format(void **state)
{
    (void)state;
    formats_begun = 1;
    return 0;
}

int rig_set_up(void **state)
{
    const struct manual_format *manual = &manual_formats[formats_begun - 1];

    (void)state;
    rig = (struct rig){
        .backend = {.alloc_table = alloc_table,
                    .free_table = free_table,
                    .publish = publish,
                    .invalidate = invalidate,
                    .flush_cache = flush_cache},
        .manual = manual,
        .page = manual->entry_bytes[0],
        .run = manual->entry_bytes[0] * max_u64(manual->run_entries[0], 1),
        .block = manual->entry_bytes[1],
        .allocations_left = RIG_NO_LIMIT,
        .table_limit = RIG_NO_LIMIT,
    };
    assert_int_equal(mm_space_init(&rig.space, paging_formats[formats_begun - 1], &rig.backend),
                     OK);
    tlb_start(manual, rig.space.root);
    rig.watched = rig.space.live = true;
    return 0;
}

void rig_unwatch(bool live)
{
    tlb_stop();
    rig.watched = false;
    rig.space.live = live;
}

int rig_tear_down(void **state)
{
    (void)state;
    rig_unwatch(false);
    rig.interrupt = NULL;
    host_entry_loaded = NULL;
    /* A case that failed may have left in the middle of an update or a lookup. */
    rig.space.lock = (struct lock){0};
    for (unsigned i = 0; i < cpu_count; i++)
        cpus[i].read_epoch = 0;
    assert_int_equal(mm_space_destroy(&rig.space), OK);
    assert_int_equal(rig.tables, 0);
    return 0;
}

enum error rig_settle(enum error result)
{
    if (rig.watched)
        tlb_operation_ended();
    assert_int_equal(rig.space.break_sequence % 2, 0);
    assert_int_equal(rig.space.lock.serving, rig.space.lock.next_ticket);
    assert_int_equal(rig.space.table_count, rig.tables);
    return result;
}

static void count_tree(struct rig_census *census, const uint64_t *table, unsigned level)
{
    size_t length = manual_table_length(rig.manual);
    uint64_t hash = census->hash;
    uint64_t any = 0;

    for (size_t i = 0; i < length; i++) {
        hash = (hash ^ hash >> 29 ^ table[i]) * UINT64_C(0x9e3779b97f4a7c15) + 1;
        any |= table[i];
    }
    if (!any && table != rig.space.root)
        fail_msg("an empty table was left at level %u", level);
    *census = (struct rig_census){census->tables + 1, hash};
    for (size_t i = 0; level > 0 && i < length; i++) {
        if (!table[i])
            continue;

        struct manual_entry entry = manual_decode(rig.manual, level, table[i]);
        if (entry.kind == MANUAL_TABLE)
            count_tree(census, identity_pointer(paddr(entry.address)), level - 1);
    }
}

struct rig_census rig_census(void)
{
    struct rig_census census = {0};

    count_tree(&census, rig.space.root, rig.manual->levels - 1);
    return census;
}

enum error rig_map(uint64_t start, uint64_t target, uint64_t bytes, page_attrs attrs,
                   uint64_t page_bytes)
{
    return mm_map(&rig.space,
                  &(struct mm_mapping){vaddr(start), paddr(target), bytes, attrs, page_bytes});
}

void rig_map_ram(uint64_t offset, uint64_t bytes, uint64_t page_bytes)
{
    assert_done(rig_map(VIRT + offset, PHYS + offset, bytes, PAGE_WRITE, page_bytes));
}

struct manual_entry rig_translate(uint64_t address)
{
    struct mm_translation answer = mm_lookup(&rig.space, vaddr(address));
    struct manual_entry found;

    manual_walk(rig.manual, rig.space.root, address, &found);
    assert_int_equal(mm_page_bytes(answer), found.reach_bytes);
    if (found.kind == MANUAL_LEAF) {
        assert_int_equal(answer.address.value, found.address);
        assert_int_equal(answer.attrs, found.attrs);
    }
    return found;
}
