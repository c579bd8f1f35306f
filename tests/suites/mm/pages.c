/* Every page size, by lookups and by real accesses. */
#include "tests/suites/pages.h"
#include "arch/io.h"

static void check_page(const struct test_page *page)
{
    const struct mm_mapping *mapping = &page->mapping;
    vaddr_t inside = vaddr_add(mapping->start, random_below(test_random(), mapping->bytes));
    vaddr_t after = vaddr_add(mapping->start, mapping->bytes);
    uint64_t value = random_next(test_random());

    expect_mapped(mapping, mapping->start);
    expect_mapped(mapping, inside);
    expect_mapped(mapping, vaddr(after.value - 1));
    log_lookup(inside);

    mmio_write64(page->alias, value);
    CHECK_EQ(*page->owned, value);
    *page->owned = ~value;
    CHECK_EQ(mmio_read64(page->alias), ~value);

    expect_unmapped(vaddr(mapping->start.value - 1));
    expect_unmapped(after);
    expect_fault(after, ACCESS_READ, FAULT_UNMAPPED);
}

TEST(mm_pages, "mm.pages", TEST_PER_FORMAT)
{
    struct test_page page;

    FOR_EACH_PAGE_SIZE (bytes) {
        if (test_page_map(&page, bytes, PAGE_RAM | PAGE_WRITE))
            check_page(&page);
    }
    log_lookup(test_reserve(test_page_bytes(), 0));
}
