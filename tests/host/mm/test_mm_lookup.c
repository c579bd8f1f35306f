/* Lookups, and grace periods. Every interleaving here is forced, so no case depends on luck. */
#include <pthread.h>

#include "mm/grace.h"
#include "tests/host/mm/mm_rig.h"

#define SECOND_NS UINT64_C(1000000000)

static const uint64_t *loads[2 * PAGING_MAX_LEVELS];
static size_t load_count;

/* What another CPU does once the lookup has made this many loads. */
static void (*interference)(void);
static size_t loads_before_interference;

static void on_load(const uint64_t *entry)
{
    if (entry != (const uint64_t *)&grace_epoch) {
        assert_true(load_count < COUNT_OF(loads));
        loads[load_count++] = entry;
    }
    if (interference && load_count == loads_before_interference) {
        host_entry_loaded = NULL;
        interference();
    }
}

static struct mm_translation look_up(uint64_t address, void (*meanwhile)(void), size_t after_loads)
{
    load_count = 0;
    interference = meanwhile;
    loads_before_interference = after_loads;
    host_entry_loaded = on_load;

    struct mm_translation answer = mm_lookup(&rig.space, vaddr(address));
    host_entry_loaded = NULL;
    assert_int_equal(cpu_self()->read_epoch, 0);
    return answer;
}

static void expect_one_load_per_level(uint64_t address, size_t levels)
{
    struct manual_entry found;

    look_up(address, NULL, 0);
    if (load_count != levels)
        fail_msg("%zu loads for %zu entries", load_count, levels);
    assert_ptr_equal(loads[levels - 1], manual_walk(rig.manual, rig.space.root, address, &found));
}

CASE(each_entry_on_the_path_is_read_exactly_once)
{
    expect_one_load_per_level(VIRT, 1);
    rig_map_ram(0, rig.block + rig.page, 0);
    expect_one_load_per_level(VIRT, rig.manual->levels - 1);
    expect_one_load_per_level(VIRT + rig.block, rig.manual->levels);
    expect_one_load_per_level(VIRT + rig.block + rig.page, rig.manual->levels);
}

CASE(every_page_size_gives_its_size_and_keeps_the_offset)
{
    for (uint64_t rest = manual_page_sizes(rig.manual); rest; rest &= rest - 1) {
        uint64_t size = rest & -rest;

        assert_done(rig_map(VIRT + size, PHYS + 3 * size, size, PAGE_WC, 0));
        assert_page(VIRT + size, PHYS + 3 * size, size, PAGE_WC);
        assert_page(VIRT + size + size / 3, PHYS + 3 * size + size / 3, size, PAGE_WC);
        assert_page(VIRT + 2 * size - 1, PHYS + 4 * size - 1, size, PAGE_WC);
    }
}

CASE(an_address_beyond_the_format_does_not_alias_a_mapped_one)
{
    rig_map_ram(0, rig.page, 0);
    for (unsigned bit = rig.manual->address_bits; bit < 64; bit++) {
        assert_false(mm_is_mapped(look_up(VIRT | BIT(bit), NULL, 0)));
        assert_int_equal(load_count, 0);
    }
}

CASE(a_trace_holds_the_entries_that_were_read)
{
    struct mm_trace trace;

    rig_map_ram(0, rig.block + rig.page, 0);
    for (uint64_t offset = 0; offset <= 2 * rig.block; offset += rig.block) {
        struct mm_translation plain = look_up(VIRT + offset + 5, NULL, 0);
        struct mm_translation traced =
            mm_lookup_traced(&rig.space, vaddr(VIRT + offset + 5), &trace);

        assert_memory_equal(&traced, &plain, sizeof(plain));
        assert_int_equal(trace.count, load_count);
        for (size_t i = 0; i < load_count; i++)
            assert_int_equal(trace.entries[i], *loads[i]);
    }
}

CASE(a_format_that_is_not_built_in_gets_the_general_lookup)
{
    struct paging_format copy = *rig.space.format;

    assert_ptr_not_equal(mm_lookup_for(&copy), rig.space.lookup);
    rig.space.lookup = mm_lookup_for(&copy);
    rig_map_ram(0, rig.block + rig.run, 0);
    assert_ram(7, rig.block, PAGE_WRITE);
    assert_ram(rig.block + 7, rig.run, PAGE_WRITE);
}

static size_t answers_while_broken;

static void look_up_from_interrupt(void)
{
    struct mm_translation answer = mm_lookup(&rig.space, vaddr(VIRT + rig.page));
    struct manual_entry found;

    assert_true(mm_is_mapped(answer));
    assert_int_equal(answer.address.value, PHYS + rig.page);
    manual_walk(rig.manual, rig.space.root, VIRT + rig.page, &found);
    answers_while_broken += found.kind == MANUAL_INVALID;
}

static void split_block(void)
{
    assert_done(mm_split(&rig.space, vaddr(VIRT), rig.block, rig.page));
}

static void collapse_block(void)
{
    assert_done(mm_collapse(&rig.space, vaddr(VIRT), rig.block));
}

CASE(a_broken_block_page_or_link_still_answers)
{
    rig_map_ram(0, rig.block, 0);
    answers_while_broken = 0;
    rig.interrupt = look_up_from_interrupt;
    split_block();
    assert_done(mm_protect(&rig.space, vaddr(VIRT), rig.block, 0));
    collapse_block();
    assert_int_equal(answers_while_broken, 3);
}

static void expect_page_zero_mapped(void)
{
    assert_true(mm_is_mapped(mm_lookup(&rig.space, vaddr(VIRT))));
}

CASE(the_entry_with_the_fewest_bits_set_still_answers_when_broken)
{
    assert_done(rig_map(VIRT, 0, rig.page, PAGE_EXEC | PAGE_TRACK, 0));
    rig.interrupt = expect_page_zero_mapped;
    assert_done(mm_protect(&rig.space, vaddr(VIRT), rig.page, 0));
    assert_int_equal(rig.invalidations, 1);
}

CASE(a_split_or_a_collapse_after_any_load_does_not_change_the_answer)
{
    uint64_t offset = rig.block / 2 + 3;

    rig_map_ram(0, rig.block, 0);
    for (size_t after = 0; after < rig.manual->levels; after++) {
        assert_int_equal(look_up(VIRT + offset, split_block, after).address.value, PHYS + offset);
        assert_ram(offset, rig.page, PAGE_WRITE);
        assert_int_equal(look_up(VIRT + offset, collapse_block, after).address.value,
                         PHYS + offset);
        assert_ram(offset, rig.block, PAGE_WRITE);
    }
}

static void unmap_everything(void)
{
    assert_done(mm_unmap(&rig.space, vaddr(0), BIT(rig.manual->address_bits)));
    if (rig.tables != rig.manual->levels)
        fail_msg("%s", "a table was freed under a lookup");
}

CASE(tables_outlive_a_lookup_that_is_reading_them)
{
    for (size_t after = 1; after <= rig.manual->levels; after++) {
        rig_map_ram(0, rig.page, 0);
        assert_int_equal(look_up(VIRT, unmap_everything, after).address.value, PHYS);
        assert_hole(VIRT);
        assert_done(mm_reclaim(&rig.space));
        assert_int_equal(rig.tables, 1);
    }
}

static void look_up_amid_updates(void)
{
    unmap_everything();
    /* The second update lands inside the inner lookup, and the third after it. */
    load_count = 0;
    interference = unmap_everything;
    host_entry_loaded = on_load;
    assert_hole(VIRT);
    unmap_everything();
}

CASE(a_lookup_inside_a_lookup_does_not_end_the_outer_ones_protection)
{
    rig_map_ram(0, rig.page, 0);
    assert_int_equal(look_up(VIRT, look_up_amid_updates, 1).address.value, PHYS);
}

/* Leaves one table retired, held by a reader on another CPU. */
static void retire_under_reader(void)
{
    if (!cpus[1].read_epoch)
        cpus[1].read_epoch = grace_epoch;
    split_block();
    collapse_block();
}

CASE(a_reader_that_began_later_holds_nothing_back)
{
    rig_map_ram(0, rig.block, 0);
    size_t tables = rig.tables;

    retire_under_reader();
    assert_int_equal(rig.tables, tables + 1);
    cpus[1].read_epoch = grace_epoch;
    collapse_block();
    assert_int_equal(rig.tables, tables);
}

CASE(retired_tables_are_reclaimed_before_memory_runs_out)
{
    rig_map_ram(0, rig.block, 0);
    retire_under_reader();
    cpus[1].read_epoch = 0;
    rig.table_limit = rig.tables;
    split_block();
    assert_ram(0, rig.page, PAGE_WRITE);
}

CASE(one_update_may_retire_more_tables_than_there_are_slots)
{
    size_t count = MM_RETIRED_SLOTS + 2;

    rig_unwatch(true);
    for (size_t i = 1; i <= count; i++)
        rig_map_ram(i * rig.block, rig.page, 0);
    assert_done(mm_unmap(&rig.space, vaddr(VIRT + rig.block), count * rig.block));
    assert_int_equal(rig.tables, 1);
}

static atomic_bool hurrying;

static void *hurry_clock(void *unused)
{
    while (hurrying) {
        host_clock_skew_ns += SECOND_NS;
        cpu_relax();
    }
    return unused;
}

static enum error with_hurried_clock(enum error (*operation)(struct mm_space *space))
{
    pthread_t thread;

    hurrying = true;
    assert_int_equal(pthread_create(&thread, NULL, hurry_clock, NULL), 0);

    enum error error = operation(&rig.space);
    hurrying = false;
    assert_int_equal(pthread_join(thread, NULL), 0);
    return error;
}

static enum error split_first_page(struct mm_space *space)
{
    return mm_split(space, vaddr(VIRT), rig.page, rig.page);
}

CASE(a_stuck_reader_ends_a_wait_with_a_timeout_and_keeps_its_tables)
{
    rig_map_ram(0, rig.block, 0);
    retire_under_reader();
    assert_refused(with_hurried_clock(mm_reclaim), ERR_TIMEOUT);
    rig.table_limit = rig.tables;
    assert_refused(with_hurried_clock(split_first_page), ERR_TIMEOUT);
    rig_unwatch(false);
    assert_refused(with_hurried_clock(mm_space_destroy), ERR_TIMEOUT);
}

FIXTURE(.setup = rig_set_up, .teardown = rig_tear_down, .next_group = rig_next_format);
