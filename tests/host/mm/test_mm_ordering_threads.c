/*
 * Each release that the lockless lookup relies on. Two threads take turns out of ThreadSanitizer's
 * sight, so it reports a race on every run unless the engine gives the order itself.
 */
#include <pthread.h>

#include "arch/clock.h"
#include "arch/cpu.h"
#include "tests/host/mm/mm_rig.h"

#define TURN_LIMIT_US 120000000
#define UNSEEN __attribute__((no_sanitize("thread")))

static struct {
    pthread_t thread;
    atomic_bool may_look;
    atomic_bool has_looked;
    struct mm_translation answers[2];
} reader;

static UNSEEN void announce(atomic_bool *flag)
{
    *flag = true;
}

static UNSEEN bool await(const atomic_bool *flag)
{
    struct deadline deadline = deadline_in_us(TURN_LIMIT_US);

    while (!*flag) {
        if (deadline_passed(deadline))
            return false;
        cpu_relax();
    }
    return true;
}

static void *look_up_two_pages(void *cpu)
{
    host_cpu = cpu;
    if (!await(&reader.may_look))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(reader.answers); i++)
        reader.answers[i] = mm_lookup(&rig.space, vaddr(VIRT + i * rig.page));
    announce(&reader.has_looked);
    return NULL;
}

/* The space is not live, as the break before a make is a release too and would hide the others. */
static void start_reader(void)
{
    rig_unwatch(false);
    memset(&reader, 0, sizeof(reader));
    assert_int_equal(pthread_create(&reader.thread, NULL, look_up_two_pages, &cpus[1]), 0);
}

static void let_reader_look(void)
{
    announce(&reader.may_look);
    assert_true(await(&reader.has_looked));
}

static void assert_reader_saw(size_t pages)
{
    assert_int_equal(pthread_join(reader.thread, NULL), 0);
    for (size_t i = 0; i < COUNT_OF(reader.answers); i++) {
        assert_int_equal(mm_is_mapped(reader.answers[i]), i < pages);
        if (i < pages)
            assert_int_equal(reader.answers[i].address.value, PHYS + i * rig.page);
    }
}

CASE(a_new_table_is_filled_before_a_lookup_can_reach_it)
{
    start_reader();
    rig_map_ram(0, rig.page, 0);
    let_reader_look();
    assert_reader_saw(1);
}

CASE(a_split_blocks_table_is_filled_before_a_lookup_can_reach_it)
{
    rig_map_ram(0, rig.block, 0);
    start_reader();
    assert_done(mm_split(&rig.space, vaddr(VIRT), rig.block, rig.page));
    let_reader_look();
    assert_reader_saw(2);
}

CASE(a_lookup_has_left_a_table_before_it_is_freed)
{
    rig_map_ram(0, rig.page, 0);
    start_reader();
    let_reader_look();
    assert_done(mm_unmap(&rig.space, vaddr(VIRT), rig.page));
    assert_int_equal(rig.tables, 1);
    assert_reader_saw(1);
}

FIXTURE(.setup = rig_set_up, .teardown = rig_tear_down, .next_group = rig_next_format);
