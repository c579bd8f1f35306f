/* TLB invalidation, with a control; and lookups from interrupts that land inside an update. */
#include "arch/io.h"
#include "arch/mmu.h"
#include "mm/live.h"
#include "tests/harness/cpus.h"
#include "tests/suites/pages.h"

#define ROUNDS 2
#define SIGNAL_LIMIT_US 5000000

struct trial {
    struct test_page page;
    uint64_t tag;
    /* Counts reads that only a stale TLB entry allows: [0] on this CPU, [1] on the others. */
    atomic_uint stale[2];
    atomic_uint tried[2];
};

static void read_tag(void *argument)
{
    const struct trial *trial = argument;

    CHECK_EQ(mmio_read64(trial->page.alias), trial->tag);
}

static void write_tag(void *argument)
{
    const struct trial *trial = argument;

    mmio_write64(trial->page.alias, trial->tag);
}

static void count_stale(void *argument)
{
    struct trial *trial = argument;
    struct fault fault;
    uint64_t value;

    trial->stale[cpu_self()->index != 0] += probe_read64(trial->page.alias, &value, &fault) == OK;
    trial->tried[cpu_self()->index != 0]++;
}

static void expect_gone(void *argument)
{
    expect_fault(((struct trial *)argument)->page.alias, ACCESS_READ, FAULT_UNMAPPED);
}

static void expect_read_only(void *argument)
{
    expect_fault(((struct trial *)argument)->page.alias, ACCESS_WRITE, FAULT_FORBIDDEN);
}

/* The control only unmaps: a new translation beside the stale one could cause a TLB conflict. */
static void run_control(struct trial *trial)
{
    const struct mm_mapping *mapping = &trial->page.mapping;

    test_use_invalidator(test_invalidate_nowhere);
    test_on_all_cpus(read_tag, trial);
    REQUIRE_OK(mm_unmap(test_space(), mapping->start, mapping->bytes));
    test_on_all_cpus(count_stale, trial);
    test_use_invalidator(NULL);
    REQUIRE_OK(mmu_invalidate(mapping->start, mapping->bytes));
    REQUIRE_OK(mm_map(test_space(), mapping));
}

static void run_trial(struct trial *trial)
{
    const struct mm_mapping *mapping = &trial->page.mapping;

    test_on_all_cpus(write_tag, trial);
    REQUIRE_OK(mm_protect(test_space(), mapping->start, mapping->bytes, 0));
    test_on_all_cpus(expect_read_only, trial);
    test_on_all_cpus(read_tag, trial);
    REQUIRE_OK(mm_unmap(test_space(), mapping->start, mapping->bytes));
    test_on_all_cpus(expect_gone, trial);
    REQUIRE_OK(mm_map(test_space(), mapping));
}

static void try_size(struct trial *trial, uint64_t bytes)
{
    if (!test_page_map(&trial->page, bytes, PAGE_RAM | PAGE_WRITE))
        return;

    /* A neighbour keeps the table in use: the control must not free what a TLB may point at. */
    struct mm_mapping neighbour = trial->page.mapping;
    neighbour.start.value ^= bytes;

    enum error error = mm_map(test_space(), &neighbour);
    REQUIRE(
        CHECK(error == OK || error == ERR_EXISTS, "mapping a neighbour: %s", error_text(error)));
    test_reserve(bytes, bytes);
    *trial->page.owned = trial->tag = random_next(test_random());
    for (unsigned round = 0; round < ROUNDS; round++) {
        run_control(trial);
        run_trial(trial);
    }
}

TEST(mm_tlb, "mm.tlb", TEST_PER_FORMAT)
{
    struct trial *trial = test_alloc(sizeof(*trial), 0);

    test_start_cpus();
    test_start_tampering();
    FOR_EACH_PAGE_SIZE (bytes)
        try_size(trial, bytes);

    test_detail("control: with no invalidation, a stale entry showed %u of %u times here, "
                "and %u of %u on other CPUs",
                trial->stale[0], trial->tried[0], trial->stale[1], trial->tried[1]);
    if (!trial->stale[0] || (trial->tried[1] && !trial->stale[1]))
        test_skip("inconclusive: the control never saw a stale entry %s",
                  trial->stale[0] ? "on another CPU" : "on this CPU");
}

static struct {
    struct test_page page;
    atomic_uint lookups;
    atomic_uint while_broken;
} watched;

static enum error look_up(const struct trap *trap)
{
    const struct mm_mapping *mapping = &watched.page.mapping;

    (void)trap;
    for (uint64_t offset = 0; offset < mapping->bytes; offset += mapping->bytes / 16) {
        struct mm_translation found = mm_lookup(test_space(), vaddr_add(mapping->start, offset));

        CHECK_EQ(mm_is_mapped(found), true);
        CHECK_EQ(found.address.value, mapping->target.value + offset);
    }
    watched.while_broken += test_space()->break_sequence & 1;
    watched.lookups++;
    return OK;
}

/* The caller holds the space's lock, so this must return even when a check fails. */
static void interrupt_self(enum cpu_signal signal)
{
    unsigned before = watched.lookups;

    if (test_has_failed() || !CHECK_OK(interrupt_send(cpu_self(), signal, look_up)))
        return;
    POLL_SPINNING (deadline_in_us(SIGNAL_LIMIT_US)) {
        if (watched.lookups != before)
            break;
    }
    CHECK_EQ(watched.lookups, before + 1);
}

static enum error invalidate_and_interrupt(struct mm_backend *backend, vaddr_t start,
                                           uint64_t bytes)
{
    enum error error = mm_native_backend()->invalidate(backend, start, bytes);

    interrupt_self(CPU_SIGNAL_ORDINARY);
    interrupt_self(CPU_SIGNAL_URGENT);
    return error;
}

TEST(mm_interrupt, "mm.interrupt", TEST_PER_FORMAT)
{
    struct test_page *page = &watched.page;
    uint64_t small = test_page_bytes();

    if (interrupt_unavailable())
        test_skip("%s", interrupt_unavailable());
    watched.lookups = watched.while_broken = 0;
    test_start_tampering();
    test_use_invalidator(invalidate_and_interrupt);
    FOR_EACH_PAGE_SIZE (bytes) {
        if (!test_page_map(page, bytes, PAGE_RAM | PAGE_WRITE))
            continue;
        REQUIRE_OK(mm_protect(test_space(), page->alias, small, 0));
        REQUIRE_OK(mm_protect(test_space(), page->alias, small, PAGE_WRITE));
        REQUIRE_OK(mm_collapse(test_space(), page->mapping.start, bytes));
    }
    test_detail("%u interrupts and NMIs landed between a break and its make", watched.while_broken);
    CHECK(watched.while_broken > 0, "expected some interrupt to land there");
    CHECK_EQ(watched.while_broken, watched.lookups);
}
