/* Permissions, memory types, and accessed and dirty bits, by real accesses and real faults. */
#include "arch/io.h"
#include "arch/mmu.h"
#include "tests/suites/pages.h"

/* Each step starts with the TLB holding what the step before allowed. */
static void check_permissions(struct test_page *page)
{
    struct fault fault;

    mmu_write_empty_function((void *)page->owned);
    uint64_t word = *page->owned;

    mmio_write64(page->alias, word);
    expect_fault(page->alias, ACCESS_EXECUTE, FAULT_FORBIDDEN);

    test_page_protect(page, PAGE_EXEC);
    CHECK_OK(probe_execute(page->alias, &fault));
    expect_fault(page->alias, ACCESS_WRITE, FAULT_FORBIDDEN);

    test_page_protect(page, 0);
    CHECK_EQ(mmio_read64(page->alias), word);
    expect_fault(page->alias, ACCESS_EXECUTE, FAULT_FORBIDDEN);
    expect_fault(page->alias, ACCESS_WRITE, FAULT_FORBIDDEN);

    test_page_protect(page, PAGE_WRITE);
    mmio_write64(page->alias, ~word);
    CHECK_EQ(*page->owned, ~word);

    CHECK_ERROR(
        mm_protect(test_space(), page->mapping.start, page->mapping.bytes, PAGE_WRITE | PAGE_EXEC),
        ERR_INVALID);
    REQUIRE_OK(mm_unmap(test_space(), page->mapping.start, page->mapping.bytes));
    expect_fault(page->alias, ACCESS_READ, FAULT_UNMAPPED);
    expect_fault(page->alias, ACCESS_WRITE, FAULT_UNMAPPED);
    expect_fault(page->alias, ACCESS_EXECUTE, FAULT_UNMAPPED);
}

TEST(mm_permissions, "mm.permissions", TEST_PER_FORMAT)
{
    struct test_page page;

    FOR_EACH_PAGE_SIZE (bytes) {
        if (test_page_map(&page, bytes, PAGE_RAM | PAGE_WRITE))
            check_permissions(&page);
    }
}

/* On RAM that is mapped nowhere else, as no page may have two types at once. */
TEST(mm_types, "mm.types", TEST_PER_FORMAT)
{
    static const enum page_type tour[] = {PAGE_WC, PAGE_DEVICE, PAGE_RAM, PAGE_STRICT, PAGE_RAM};
    struct phys_range ram = test_unmapped_ram();
    struct mm_mapping mapping = {test_reserve(ram.bytes, 0), ram.base, ram.bytes,
                                 PAGE_RAM | PAGE_WRITE, 0};
    uint64_t value = random_next(test_random());

    REQUIRE_OK(mm_map(test_space(), &mapping));
    for (size_t i = 0; i < COUNT_OF(tour); i++) {
        mmio_write64(mapping.start, ++value);
        /* Orders that store, which may sit in a combining buffer, before the change of type. */
        store_fence();
        REQUIRE_OK(mm_retype(test_space(), mapping.start, mapping.bytes, tour[i]));
        mapping.attrs = tour[i] | PAGE_WRITE;
        expect_mapped(&mapping, mapping.start);
        CHECK_EQ(mmio_read64(mapping.start), value);
    }
}

static unsigned usage_at(vaddr_t address)
{
    mmu_await_usage();
    return test_space()->format->usage(leaf_at(address));
}

/* A CPU may set the accessed bit for a speculative access, but the dirty bit only for a write. */
static void check_usage(const struct test_page *page)
{
    unsigned tracked = mmu_tracked_usage();

    CHECK_EQ(usage_at(page->alias) & PAGE_WAS_WRITTEN, 0);
    if (!tracked) {
        expect_fault(page->alias, ACCESS_READ, FAULT_UNACCESSED);
        return;
    }
    mmio_read64(page->alias);
    CHECK_EQ(usage_at(page->alias), PAGE_WAS_ACCESSED);
    if (!(tracked & PAGE_WAS_WRITTEN)) {
        expect_fault(page->alias, ACCESS_WRITE, FAULT_FORBIDDEN);
        return;
    }
    mmio_write64(page->alias, 1);
    CHECK_EQ(usage_at(page->alias), PAGE_WAS_ACCESSED | PAGE_WAS_WRITTEN);

    REQUIRE_OK(mm_protect(test_space(), page->mapping.start, page->mapping.bytes,
                          PAGE_WRITE | PAGE_TRACK));
    CHECK_EQ(usage_at(page->alias) & PAGE_WAS_WRITTEN, 0);
    mmio_write64(page->alias, 2);
    CHECK_EQ(usage_at(page->alias), PAGE_WAS_ACCESSED | PAGE_WAS_WRITTEN);
}

TEST(mm_usage, "mm.accessed-dirty", TEST_PER_FORMAT)
{
    const struct paging_format *format = test_space()->format;
    struct test_page page;

    if (!(mmu_tracked_usage() & PAGE_WAS_WRITTEN))
        log_note("this CPU leaves %s to software, so it must fault instead",
                 mmu_tracked_usage() ? "the dirty bit" : "both bits");
    for (unsigned level = 0; level <= format->top_leaf_level; level++) {
        uint64_t bytes = BIT(paging_shift(format, level));

        if (bytes <= mmu_largest_page_bytes() &&
            test_page_map(&page, bytes, PAGE_RAM | PAGE_WRITE | PAGE_TRACK))
            check_usage(&page);
    }
}
