/*
 * Seeded writers against lookups and real accesses, on every CPU.
 *
 * Writers split, protect and collapse large pages that always stay mapped. They also map and unmap
 * slots, each with a table to itself, to one of two frames.
 */
#include <inttypes.h>

#include "tests/harness/cpus.h"
#include "tests/suites/pages.h"

#define MAX_PAGES 8
#define SLOTS 8
#define MAX_WRITERS 3
#define READS_PER_ROUND 16

/* Hardware may walk ahead of earlier instructions, so a single fault proves nothing. */
#define FAULTS_TO_BELIEVE 3

enum operation {
    SPLIT,
    PROTECT,
    UNPROTECT,
    COLLAPSE,
    REMAP,
    UNMAP,
    OPERATION_COUNT
};

/* A slot's state counts its changes, and says what it holds. */
#define SLOT_CHANGING 1U
#define SLOT_MAPPED 2U
#define SLOT_SECOND_FRAME 4U
#define SLOT_NEXT 8U

struct slot {
    vaddr_t address;
    _Atomic uint64_t state;
};

struct worker {
    struct random random;
    uint64_t lookups, accesses, retries;
    /* The latest update, for a failure's report. */
    _Atomic uint64_t updates, operation, address;
} __attribute__((aligned(128)));

struct stress {
    struct test_page pages[MAX_PAGES];
    size_t page_count;
    struct slot slots[SLOTS];
    uint64_t *frames[2]; /* each holds its own address */
    uint64_t duration_us;
    struct worker workers[];
};

static struct worker *own_worker(struct stress *stress)
{
    return &stress->workers[cpu_self()->index];
}

static void begin_update(struct worker *worker, enum operation operation, vaddr_t address)
{
    worker->operation = operation;
    worker->address = address.value;
    worker->updates++;
}

static void reshape(struct worker *worker, const struct test_page *page, enum operation operation)
{
    const struct mm_mapping *whole = &page->mapping;
    uint64_t small = test_page_bytes();
    /* Near the owned page, so that the same tables are fought over and their number stays small. */
    uint64_t spread = min_u64(whole->bytes, 4096 * small);
    vaddr_t address = vaddr(align_down(page->alias.value, spread) +
                            align_down(random_below(&worker->random, spread), small));

    if (operation == COLLAPSE || operation == UNPROTECT)
        address = vaddr(align_down(address.value, spread));
    begin_update(worker, operation, address);
    if (operation == SPLIT || (operation == PROTECT && address.value == page->alias.value))
        CHECK_OK(mm_split(test_space(), address, small, small));
    else if (operation == PROTECT)
        CHECK_OK(mm_protect(test_space(), address, small, 0));
    else if (operation == UNPROTECT)
        CHECK_OK(mm_protect(test_space(), address, spread, PAGE_WRITE));
    else
        CHECK_OK(mm_collapse(test_space(), whole->start, whole->bytes));
}

static void change_slot(struct stress *stress, struct slot *slot, enum operation operation)
{
    uint64_t state = slot->state & ~(uint64_t)SLOT_CHANGING;

    if (!atomic_compare_exchange_strong(&slot->state, &state, state | SLOT_CHANGING))
        return;
    begin_update(own_worker(stress), operation, slot->address);
    CHECK_OK(mm_unmap(test_space(), slot->address, test_page_bytes()));
    state = ((state + SLOT_NEXT) & ~(uint64_t)SLOT_MAPPED) ^ SLOT_SECOND_FRAME;
    if (operation == REMAP) {
        paddr_t frame = identity_paddr(stress->frames[!!(state & SLOT_SECOND_FRAME)]);

        CHECK_OK(mm_map(test_space(), &(struct mm_mapping){slot->address, frame, test_page_bytes(),
                                                           PAGE_RAM, 0}));
        state |= SLOT_MAPPED;
    }
    slot->state = state;
}

static void update(struct stress *stress)
{
    struct worker *worker = own_worker(stress);
    enum operation operation = random_below(&worker->random, OPERATION_COUNT);

    if (operation >= REMAP)
        change_slot(stress, &stress->slots[random_below(&worker->random, SLOTS)], operation);
    else
        reshape(worker, &stress->pages[random_below(&worker->random, stress->page_count)],
                operation);
}

static void look_up_page(struct worker *worker, const struct test_page *page)
{
    uint64_t offset = random_below(&worker->random, 2)
                          ? random_below(&worker->random, page->mapping.bytes)
                          : page->alias.value - page->mapping.start.value;
    vaddr_t address = vaddr_add(page->mapping.start, offset);
    struct mm_translation found = mm_lookup(test_space(), address);

    worker->lookups++;
    CHECK(mm_is_mapped(found) && found.address.value == page->mapping.target.value + offset,
          "CPU %u, lookup of 0x%" PRIx64 ": expected 0x%" PRIx64 ", actual 0x%" PRIx64,
          cpu_self()->index, address.value, page->mapping.target.value + offset,
          found.address.value);
}

/* A fault is allowed during break-before-make, when the entry is invalid for hardware. */
static void write_page(struct stress *stress, const struct test_page *page)
{
    struct worker *worker = own_worker(stress);
    size_t word = cpu_self()->index;
    vaddr_t address = vaddr_add(page->alias, word * sizeof(uint64_t));
    uint64_t value = random_next(&worker->random);
    uint64_t sequence = test_space()->break_sequence;
    struct fault fault;

    if (word >= test_page_bytes() / sizeof(uint64_t))
        return;
    for (unsigned faults = 0; faults < FAULTS_TO_BELIEVE; faults++) {
        if (probe_write64(address, value, &fault) == OK) {
            worker->accesses++;
            CHECK_EQ(page->owned[word], value);
            return;
        }
        worker->retries++;
        if (sequence & 1 || sequence != test_space()->break_sequence)
            return;
    }
    test_fail("CPU %u: a write to 0x%" PRIx64 " faults with code 0x%" PRIx64 " outside any break",
              cpu_self()->index, address.value, fault.code);
}

/* If no writer touched the slot meanwhile, both the lookup and the TLB must know its state. */
static void read_slot(struct stress *stress, const struct slot *slot)
{
    struct worker *worker = own_worker(stress);
    uint64_t state = slot->state;
    uint64_t expected =
        state & SLOT_MAPPED ? (uintptr_t)stress->frames[!!(state & SLOT_SECOND_FRAME)] : 0;
    uint64_t found = mm_lookup(test_space(), slot->address).address.value;
    uint64_t read = 0;
    struct fault fault;

    for (unsigned faults = 0; faults < FAULTS_TO_BELIEVE; faults++) {
        if (probe_read64(slot->address, &read, &fault) == OK || !expected)
            break;
    }
    worker->lookups++;
    worker->accesses++;
    /* Orders the lookup and the read before the second look at the state. */
    atomic_thread_fence(memory_order_acquire);
    if (state & SLOT_CHANGING || state != slot->state) {
        CHECK(!found || found == (uintptr_t)stress->frames[0] ||
                  found == (uintptr_t)stress->frames[1],
              "CPU %u: the lookup of 0x%" PRIx64 " gives 0x%" PRIx64 ", which it never held",
              cpu_self()->index, slot->address.value, found);
        return;
    }
    CHECK(found == expected && read == expected,
          "CPU %u, slot 0x%" PRIx64 ": expected frame 0x%" PRIx64 "; actual 0x%" PRIx64
          " by lookup and 0x%" PRIx64 " by a read, where 0 is none",
          cpu_self()->index, slot->address.value, expected, found, read);
}

static void read_some(struct stress *stress)
{
    struct worker *worker = own_worker(stress);
    const struct test_page *page =
        &stress->pages[random_below(&worker->random, stress->page_count)];

    for (unsigned i = 0; i < READS_PER_ROUND; i++)
        look_up_page(worker, page);
    write_page(stress, page);
    read_slot(stress, &stress->slots[random_below(&worker->random, SLOTS)]);
}

static void work(void *argument)
{
    struct stress *stress = argument;
    unsigned index = cpu_self()->index;
    bool writes = index % 2 == 0 && index / 2 < MAX_WRITERS;
    /* By this CPU's own clock: firmware may leave the counters apart. */
    uint64_t start = clock_ticks();
    struct deadline end = deadline_in_us(stress->duration_us);

    do {
        if (writes)
            update(stress);
        read_some(stress);
        test_progress(clock_ticks() - start, end.ticks - start);
    } while (!deadline_passed(end) && !test_has_failed());
}

static void report(void *argument)
{
    static const char *const names[] = {"split",    "protect", "unprotect",
                                        "collapse", "remap",   "unmap"};
    const struct stress *stress = argument;
    uint64_t updates = 0, lookups = 0, accesses = 0, retries = 0;

    for (unsigned i = 0; i < cpu_count; i++) {
        const struct worker *worker = &stress->workers[i];

        updates += worker->updates;
        lookups += worker->lookups;
        accesses += worker->accesses;
        retries += worker->retries;
        if (test_has_failed() && worker->updates)
            log_note("--seed=%" PRIu64 ": CPU %u was at operation %" PRIu64 ", %s at 0x%" PRIx64,
                     test_seed(), i, worker->updates, names[worker->operation], worker->address);
    }
    test_detail("%" PRIu64 " updates, %" PRIu64 " lookups, %" PRIu64 " accesses; %" PRIu64
                " more met a break",
                updates, lookups, accesses, retries);
}

TEST(mm_stress, "mm.stress", TEST_PER_FORMAT)
{
    struct stress *stress = test_alloc(sizeof(*stress) + cpu_count * sizeof(struct worker), 0);
    uint64_t table_span = BIT(paging_shift(test_space()->format, 1));

    FOR_EACH_PAGE_SIZE (bytes)
        stress->page_count +=
            test_page_map(&stress->pages[stress->page_count], bytes, PAGE_RAM | PAGE_WRITE);
    for (size_t i = 0; i < SLOTS; i++)
        stress->slots[i].address = test_reserve(table_span, table_span);
    for (size_t i = 0; i < COUNT_OF(stress->frames); i++) {
        stress->frames[i] = test_alloc(test_page_bytes(), test_page_bytes());
        *stress->frames[i] = (uintptr_t)stress->frames[i];
    }
    for (unsigned i = 0; i < cpu_count; i++)
        stress->workers[i].random.state = random_next(test_random());

    test_detail("%u CPUs, seed=%" PRIu64, test_start_cpus(), test_seed());
    test_defer(report, stress);
    stress->duration_us = test_options()->duration_us;
    test_on_all_cpus(work, stress);
}
