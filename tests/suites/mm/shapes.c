/* Splitting and collapsing live pages, contiguous runs, and random layouts. */
#include "arch/io.h"
#include "arch/mmu.h"
#include "tests/suites/pages.h"

#define RANDOM_REGIONS 48
#define LOGGED_REGIONS 6

static uint64_t page_bytes_at(vaddr_t address)
{
    return mm_page_bytes(mm_lookup(test_space(), address));
}

static void check_reaches(const struct test_page *page, uint64_t page_bytes)
{
    struct mm_mapping whole = page->mapping;
    uint64_t value = random_next(test_random());

    whole.page_bytes = 0;
    expect_mapped(&whole, whole.start);
    expect_mapped(&whole, vaddr_add(whole.start, whole.bytes - 1));
    CHECK_EQ(page_bytes_at(page->alias), page_bytes);
    mmio_write64(page->alias, value);
    CHECK_EQ(*page->owned, value);
}

static size_t tables_in_use(void)
{
    REQUIRE_OK(mm_reclaim(test_space()));
    return test_space()->table_count;
}

static void split_and_collapse(const struct test_page *page)
{
    struct mm_space *space = test_space();
    const struct mm_mapping *whole = &page->mapping;
    uint64_t small = test_page_bytes();
    size_t tables = tables_in_use();

    check_reaches(page, whole->bytes);
    REQUIRE_OK(mm_split(space, page->alias, small, small));
    check_reaches(page, small);

    /* One page that differs keeps the rest from merging over it. */
    REQUIRE_OK(mm_protect(space, page->alias, small, 0));
    REQUIRE_OK(mm_collapse(space, whole->start, whole->bytes));
    CHECK_EQ(page_bytes_at(page->alias), small);
    expect_fault(page->alias, ACCESS_WRITE, FAULT_FORBIDDEN);

    REQUIRE_OK(mm_protect(space, page->alias, small, PAGE_WRITE));
    REQUIRE_OK(mm_collapse(space, whole->start, whole->bytes));
    check_reaches(page, whole->bytes);
    CHECK_EQ(tables_in_use(), tables);
}

TEST(mm_split_collapse, "mm.split", TEST_PER_FORMAT)
{
    struct test_page page;

    FOR_EACH_PAGE_SIZE (bytes) {
        if (test_page_map(&page, bytes, PAGE_RAM | PAGE_WRITE))
            split_and_collapse(&page);
    }
}

/*
 * Somewhere above all RAM. Device memory is never read ahead, so it is safe to map and translate
 * any address as long as nothing accesses it. False if the CPU's addresses end too soon.
 */
static bool untouched_target(uint64_t bytes, uint64_t alignment, paddr_t *target)
{
    const struct memmap *map = &test_platform()->memory;
    uint64_t low = align_up(phys_range_end(map->ram[map->ram_count - 1]), alignment);
    uint64_t high = BIT(mmu_physical_bits());

    if (low + bytes > high)
        return false;
    *target =
        paddr(low + align_down(random_below(test_random(), high - low - bytes + 1), alignment));
    return true;
}

/* Every entry is, or is not, marked as part of the run, and still leads to its own address. */
static void check_run(const struct mm_mapping *run, uint64_t entry_bytes, bool contiguous)
{
    struct mm_mapping expected = *run;

    expected.page_bytes = contiguous ? run->bytes : entry_bytes;
    for (uint64_t offset = 0; offset < run->bytes; offset += entry_bytes) {
        vaddr_t address = vaddr_add(run->start, offset);

        expect_mapped(&expected, address);
        CHECK_EQ(!!(leaf_at(address) & test_space()->format->run_bit), contiguous);
    }
}

static void check_run_rules(struct mm_mapping run, uint64_t entry_bytes)
{
    struct mm_space *space = test_space();
    vaddr_t last = vaddr_add(run.start, run.bytes - entry_bytes);

    check_run(&run, entry_bytes, true);
    REQUIRE_OK(mm_protect(space, last, entry_bytes, 0));
    REQUIRE_OK(mm_protect(space, last, entry_bytes, PAGE_WRITE));
    check_run(&run, entry_bytes, false);
    REQUIRE_OK(mm_collapse(space, run.start, run.bytes));
    check_run(&run, entry_bytes, true);

    /* A run must be aligned in both spaces. */
    run.start = vaddr_add(test_reserve(2 * run.bytes, run.bytes), entry_bytes);
    REQUIRE_OK(mm_map(space, &run));
    check_run(&run, entry_bytes, false);
}

/* One TLB entry now serves every page, and each must still reach its own frame. */
static void check_run_accesses(uint64_t run_bytes)
{
    volatile uint64_t *frames = test_alloc(run_bytes, run_bytes);
    struct mm_mapping run = {test_reserve(run_bytes, run_bytes), identity_paddr(frames), run_bytes,
                             PAGE_RAM | PAGE_WRITE, run_bytes};

    REQUIRE_OK(mm_map(test_space(), &run));
    expect_mapped(&run, run.start);
    for (uint64_t offset = 0; offset < run_bytes; offset += test_page_bytes())
        mmio_write64(vaddr_add(run.start, offset), ~offset);
    for (uint64_t offset = 0; offset < run_bytes; offset += test_page_bytes())
        CHECK_EQ(frames[offset / sizeof(*frames)], ~offset);
}

TEST(mm_contiguous, "mm.contiguous", TEST_PER_FORMAT)
{
    const struct paging_format *format = test_space()->format;

    if (!format->run_bit)
        test_skip("this format has no contiguous bit");
    check_run_accesses(test_page_bytes() << format->run_shift[0]);
    for (unsigned level = 0; format->run_shift[level]; level++) {
        uint64_t entry_bytes = BIT(paging_shift(format, level));
        uint64_t bytes = entry_bytes << format->run_shift[level];
        struct mm_mapping run = {test_reserve(bytes, bytes), paddr(0), bytes,
                                 PAGE_DEVICE | PAGE_WRITE, bytes};

        if (!untouched_target(bytes, bytes, &run.target)) {
            log_note("runs of %s are left out: the CPU's addresses end too soon",
                     size_text(bytes).text);
            continue;
        }
        REQUIRE_OK(mm_map(test_space(), &run));
        check_run_rules(run, entry_bytes);
    }
}

static uint64_t random_page_size(void)
{
    uint64_t chosen = 0;
    uint64_t seen = 0;

    FOR_EACH_PAGE_SIZE (bytes)
        chosen = random_below(test_random(), ++seen) == 0 ? bytes : chosen;
    return chosen;
}

/* A mapping with ragged ends around some large pages, and a part of it that was then changed. */
struct region {
    struct mm_mapping whole;
    struct mm_mapping part;
    bool part_is_hole;
};

static bool make_region(struct region *region)
{
    struct random *random = test_random();
    uint64_t small = test_page_bytes();
    uint64_t large = random_page_size();
    uint64_t head = align_down(random_below(random, large), small);
    uint64_t bytes = align_down(2 * large + random_below(random, large), small);
    paddr_t target;

    if (!untouched_target(4 * large, large, &target))
        return false;
    region->whole = (struct mm_mapping){
        .start = vaddr_add(test_reserve(4 * large, large), head),
        .target = paddr_add(target, head),
        .bytes = bytes,
        .attrs = (random_below(random, 2) ? PAGE_DEVICE : PAGE_STRICT) |
                 (random_below(random, 2) ? PAGE_WRITE : 0),
    };
    REQUIRE_OK(mm_map(test_space(), &region->whole));
    return true;
}

static void change_part(struct region *region)
{
    struct random *random = test_random();
    struct mm_space *space = test_space();
    struct mm_mapping *part = &region->part;
    uint64_t small = test_page_bytes();
    uint64_t offset = align_down(random_below(random, region->whole.bytes), small);

    *part = region->whole;
    part->start = vaddr_add(part->start, offset);
    part->target = paddr_add(part->target, offset);
    part->bytes = align_down(random_below(random, part->bytes - offset), small) + small;
    switch (random_below(random, 3)) {
    case 0:
        region->part_is_hole = true;
        REQUIRE_OK(mm_unmap(space, part->start, part->bytes));
        break;
    case 1:
        part->attrs ^= PAGE_WRITE;
        REQUIRE_OK(mm_protect(space, part->start, part->bytes, part->attrs & PAGE_WRITE));
        break;
    default:
        part->attrs ^= PAGE_DEVICE ^ PAGE_STRICT;
        REQUIRE_OK(mm_retype(space, part->start, part->bytes, page_type_of(part->attrs)));
    }
    if (random_below(random, 2))
        REQUIRE_OK(mm_collapse(space, region->whole.start, region->whole.bytes));
}

static void check_address(const struct region *region, uint64_t address)
{
    bool in_part = address - region->part.start.value < region->part.bytes;

    if (address - region->whole.start.value >= region->whole.bytes ||
        (in_part && region->part_is_hole))
        expect_unmapped(vaddr(address));
    else
        expect_mapped(in_part ? &region->part : &region->whole, vaddr(address));
}

static void check_edges(const struct region *region, const struct mm_mapping *mapping)
{
    for (uint64_t before = 0; before < 2; before++) {
        check_address(region, mapping->start.value - before);
        check_address(region, mapping->start.value + mapping->bytes - before);
    }
}

TEST(mm_random, "mm.random", TEST_PER_FORMAT)
{
    struct region *regions = test_alloc(RANDOM_REGIONS * sizeof(*regions), 0);
    /* Each takes a few tables, and these grow with the granule. */
    size_t wanted = test_page_bytes() > 16 * KIB ? RANDOM_REGIONS / 3 : RANDOM_REGIONS;
    size_t count = 0;

    for (size_t i = 0; i < wanted; i++) {
        if (make_region(&regions[count]))
            change_part(&regions[count++]);
    }
    if (count == 0)
        test_skip("the CPU's addresses end where RAM does");
    for (size_t i = 0; i < count; i++) {
        const struct mm_mapping *whole = &regions[i].whole;
        uint64_t address = 0;

        check_edges(&regions[i], whole);
        check_edges(&regions[i], &regions[i].part);
        for (unsigned j = 0; j < 32; j++) {
            address = whole->start.value + random_below(test_random(), whole->bytes);
            check_address(&regions[i], address);
        }
        if (i < LOGGED_REGIONS && test_shows_details())
            log_lookup(vaddr(address));
    }
}
