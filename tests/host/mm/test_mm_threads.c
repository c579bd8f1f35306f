/*
 * Lookups against writers, on threads. The rig poisons a table and frees it, so either sanitizer
 * reports a reader that is still in it. PLUMB_LOOKUPS=N sets the total over all formats.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "arch/clock.h"
#include "mm/grace.h"
#include "tests/host/mm/mm_rig.h"

#define READERS 3
#define WRITERS 2
#define DEFAULT_LOOKUPS 800000
#define MIN_UPDATES 200
#define BATCH 256
#define STALL_LIMIT_US 120000000

/*
 * Blocks 0 and 1 stay mapped. So does the first run of block 2, while the rest of it comes and
 * goes. All that is ever mapped at FAR is one page, whose tables come and go with it.
 */
#define KEPT_BYTES (2 * rig.block + rig.run)
#define FAR (64 * GIB)

static struct {
    uint64_t lookups_wanted;
    _Atomic uint64_t lookups;
    _Atomic uint64_t updates;
    _Atomic uint64_t wrong_answers;
    _Atomic uint64_t failed_updates;
    atomic_bool stop;
} race;

static void count(_Atomic uint64_t *counter, uint64_t amount)
{
    /* Relaxed, so as to give ThreadSanitizer no ordering that the engine does not. */
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

static uint64_t become_cpu(void *cpu)
{
    host_cpu = cpu;
    return (uint64_t)(host_cpu - cpus) * 0x9e3779b97f4a7c15;
}

/* On a machine with few cores, this is what lets updates land inside lookups. */
static void sometimes_yield(const uint64_t *entry)
{
    static _Thread_local unsigned loads;

    (void)entry;
    if (++loads % 4093 == 0)
        cpu_relax();
}

static void *read_until_stopped(void *cpu)
{
    uint64_t seed = become_cpu(cpu);

    host_entry_loaded = sometimes_yield;
    while (!race.stop) {
        for (unsigned i = 0; i < BATCH; i++) {
            uint64_t number = expect_random(&seed);
            uint64_t offset = i % 4 ? number % (3 * rig.block) : FAR + number % rig.page;
            struct mm_translation answer = mm_lookup(&rig.space, vaddr(VIRT + offset));

            if (mm_is_mapped(answer)
                    ? answer.address.value != PHYS + offset || answer.attrs & ~PAGE_WRITE
                    : offset < KEPT_BYTES)
                count(&race.wrong_answers, 1);
        }
        count(&race.lookups, BATCH);
    }
    return NULL;
}

/* The other writer may get there first. */
static enum error remap(uint64_t offset, uint64_t bytes)
{
    TRY(mm_unmap(&rig.space, vaddr(VIRT + offset), bytes));
    cpu_relax();

    enum error error = rig_map(VIRT + offset, PHYS + offset, bytes, PAGE_WRITE, 0);
    return error == ERR_EXISTS ? OK : error;
}

static enum error update_at_random(uint64_t *seed)
{
    vaddr_t block = vaddr(VIRT + expect_random(seed) % 2 * rig.block);
    vaddr_t page = vaddr_add(block, align_down(expect_random(seed) % rig.block, rig.page));

    switch (expect_random(seed) % 6) {
    case 0:
        return mm_split(&rig.space, block, rig.block, rig.page);
    case 1:
        return mm_protect(&rig.space, page, rig.page, 0);
    case 2:
        return remap(KEPT_BYTES, 3 * rig.block - KEPT_BYTES);
    case 3:
        return remap(FAR, rig.page);
    default:
        TRY(mm_protect(&rig.space, block, rig.block, PAGE_WRITE));
        return mm_collapse(&rig.space, vaddr(VIRT), 3 * rig.block);
    }
}

static void *write_until_stopped(void *cpu)
{
    uint64_t seed = become_cpu(cpu);

    while (!race.stop) {
        count(&race.failed_updates, update_at_random(&seed) != OK);
        count(&race.updates, 1);
    }
    return NULL;
}

/* False if lookups or updates have come to a halt. */
static bool wait_for_totals(void)
{
    struct deadline deadline = deadline_in_us(STALL_LIMIT_US);
    uint64_t lookups = 0;
    uint64_t updates = 0;

    while (lookups < race.lookups_wanted || updates < MIN_UPDATES) {
        nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
        if (race.lookups > lookups && race.updates > updates) {
            lookups = race.lookups;
            updates = race.updates;
            deadline = deadline_in_us(STALL_LIMIT_US);
        } else if (deadline_passed(deadline)) {
            return false;
        }
    }
    return true;
}

CASE(an_address_that_stays_mapped_is_never_unmapped_or_elsewhere)
{
    const char *asked = getenv("PLUMB_LOOKUPS");
    pthread_t threads[READERS + WRITERS];

    memset(&race, 0, sizeof(race));
    race.lookups_wanted =
        (asked ? strtoull(asked, NULL, 10) : DEFAULT_LOOKUPS) / MANUAL_FORMAT_COUNT;
    rig_unwatch(true);
    rig_map_ram(0, 3 * rig.block, 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *(*body)(void *) = i < READERS ? read_until_stopped : write_until_stopped;

        assert_int_equal(pthread_create(&threads[i], NULL, body, &cpus[1 + i]), 0);
    }
    bool finished = wait_for_totals();
    race.stop = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);

    print_message("# %s, %s: %" PRIu64 " lookups, %" PRIu64 " updates, %zu breaks, %" PRIu64
                  " wrong answers\n",
                  rig.space.format->name, rig.space.format->regime, race.lookups, race.updates,
                  rig.invalidations, race.wrong_answers);
    assert_true(finished);
    assert_int_equal(race.wrong_answers, 0);
    assert_int_equal(race.failed_updates, 0);
    assert_done(mm_reclaim(&rig.space));
    assert_int_equal(rig.tables, rig_census().tables);
}

/* Stands for readers that were held up between reading the epoch and showing it. */
static void *flicker_an_old_epoch(void *cpu)
{
    become_cpu(cpu);
    for (unsigned i = 1; !race.stop; i++) {
        host_cpu->read_epoch = 1;
        host_cpu->read_epoch = 0;
        if (i % BATCH == 0)
            cpu_relax();
    }
    return NULL;
}

CASE(a_latecomer_with_an_old_epoch_cannot_undo_a_grace_period)
{
    size_t left_behind = 0;
    pthread_t thread;

    memset(&race, 0, sizeof(race));
    rig_unwatch(true);
    assert_int_equal(pthread_create(&thread, NULL, flicker_an_old_epoch, &cpus[1]), 0);
    for (unsigned round = 0; round < MIN_UPDATES; round++) {
        cpus[2].read_epoch = grace_epoch;
        race.failed_updates += remap(0, rig.page) != OK;
        cpus[2].read_epoch = 0;
        race.failed_updates += mm_reclaim(&rig.space) != OK;
        left_behind += rig.space.retired_count;
    }
    race.stop = true;
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_int_equal(race.failed_updates, 0);
    assert_int_equal(left_behind, 0);
}

FIXTURE(.setup = rig_set_up, .teardown = rig_tear_down, .next_group = rig_next_format);
