/*
 * TLB reach. A chain of dependent loads visits ever more pages of one size. They all show the same
 * cache line, so what slows it down is the translation.
 */
#include <inttypes.h>
#include <stdio.h>

#include "arch/clock.h"
#include "tests/suites/bench.h"
#include "tests/suites/pages.h"

#define FEWEST_PAGES 4
#define MOST_PAGES 4096
#define MOST_BYTES (512 * GIB)
#define LOADS 4096

struct chase {
    uintptr_t first;
    uint64_t page_bytes;
    uint64_t pages; /* a power of two */
};

/* Each load gives 1, the increment of a generator that visits every page once in each lap. */
static uint64_t measure_chase(void *context)
{
    const struct chase *chase = context;
    uint64_t index = 0;
    uint64_t total = 0;
    uint64_t start = clock_ticks();

    for (unsigned i = 0; i < LOADS; i++) {
        index = (5 * index + *(volatile uint64_t *)(chase->first + index * chase->page_bytes)) &
                (chase->pages - 1);
        total += index;
    }
    uint64_t ticks = clock_ticks() - start;

    CHECK_EQ(total, LOADS * (chase->pages - 1) / 2);
    return ticks;
}

static void measure_size(const struct test_page *page)
{
    struct mm_mapping alias = page->mapping;
    uint64_t most = min_u64(MOST_PAGES, MOST_BYTES / alias.bytes);
    vaddr_t start = test_reserve(most * alias.bytes, alias.bytes);
    struct chase chase = {start.value + (page->alias.value - alias.start.value), alias.bytes, 0};
    struct message curve = {0};
    uint64_t fastest = 0;
    uint64_t reach = 0;
    bool slowed = false;
    char id[64];

    *page->owned = 1;
    for (uint64_t pages = FEWEST_PAGES; pages <= most; pages *= 2) {
        for (; chase.pages < pages; chase.pages++) {
            alias.start = vaddr_add(start, chase.pages * alias.bytes);
            REQUIRE_OK(mm_map(test_space(), &alias));
        }

        uint64_t picoseconds = bench_median_ps(LOADS, measure_chase, &chase);
        fastest = fastest ? fastest : picoseconds;
        slowed |= 2 * picoseconds > 3 * fastest;
        reach = slowed ? reach : pages;
        message_add(&curve, " %" PRIu64 ":%" PRIu64 ".%" PRIu64, pages, picoseconds / 1000,
                    picoseconds / 100 % 10);
    }
    log_note("%s pages:ns%s", size_text(alias.bytes).text, curve.text);
    snprintf(id, sizeof(id), "mm.reach.%s.%" PRIu64 "k", test_space()->format->name,
             alias.bytes / KIB);
    test_metric(id, reach * 1000, "pages");
    REQUIRE_OK(mm_unmap(test_space(), start, most * alias.bytes));
}

TEST(mm_reach, "mm.reach", TEST_PER_FORMAT)
{
    struct test_page page;

    FOR_EACH_PAGE_SIZE (bytes) {
        if (test_page_map(&page, bytes, PAGE_RAM))
            measure_size(&page);
    }
}
