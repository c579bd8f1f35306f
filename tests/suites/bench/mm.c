/* The speed of the engine and of the lookup, on spaces that no CPU walks. */
#include "arch/clock.h"
#include "arch/mmu.h"
#include "mm/live.h"
#include "tests/suites/bench.h"

#define LOOKUPS 16384

static struct mm_space space;

/* The names promise 4 KiB and 2 MiB entries, whichever granule the run uses. */
static const struct paging_format *small_page_format(void)
{
    const struct paging_format *formats[MMU_MAX_FORMATS];
    size_t count = mmu_formats(formats);

    if (test_page_bytes() == 4 * KIB)
        return test_space()->format;
    for (size_t i = 0; i < count; i++) {
        if (paging_page_bytes(formats[i]) == 4 * KIB)
            return formats[i];
    }
    test_skip("this CPU has no 4 KiB pages");
}

static void destroy_space(void *argument)
{
    (void)argument;
    if (space.root)
        CHECK_OK(mm_space_destroy(&space));
}

static struct mm_mapping gigabyte(uint64_t page_bytes)
{
    return (struct mm_mapping){vaddr(GIB), paddr(4 * GIB), GIB, PAGE_RAM | PAGE_WRITE, page_bytes};
}

static uint64_t measure_map(void *context)
{
    const struct mm_mapping *request = context;

    destroy_space(NULL);
    REQUIRE_OK(mm_space_init(&space, small_page_format(), mm_native_backend()));

    uint64_t start = clock_ticks();
    enum error error = mm_map(&space, request);
    uint64_t ticks = clock_ticks() - start;

    REQUIRE_OK(error);
    struct mm_translation last = mm_lookup(&space, vaddr_add(request->start, GIB - 1));
    CHECK_EQ(last.address.value, request->target.value + GIB - 1);
    CHECK_EQ(mm_page_bytes(last), request->page_bytes);
    return ticks;
}

static void bench_map(const char *id, uint64_t page_bytes)
{
    struct mm_mapping request = gigabyte(page_bytes);

    test_defer(destroy_space, NULL);
    bench_report(id, GIB / page_bytes, measure_map, &request);
}

TEST(bench_map_4k, "bench.map.4k")
{
    bench_map("bench.map.4k", 4 * KIB);
}

TEST(bench_map_2m, "bench.map.2m")
{
    bench_map("bench.map.2m", 2 * MIB);
}

struct lookups {
    vaddr_t addresses[LOOKUPS];
    uint64_t expected_sum;
};

static uint64_t measure_lookups(void *context)
{
    const struct lookups *lookups = context;
    uint64_t sum = 0;
    uint64_t start = clock_ticks();

    for (size_t i = 0; i < LOOKUPS; i++)
        sum += mm_lookup(&space, lookups->addresses[i]).address.value;

    uint64_t ticks = clock_ticks() - start;
    CHECK_EQ(sum, lookups->expected_sum);
    return ticks;
}

TEST(bench_lookup_4k, "bench.lookup.4k")
{
    struct lookups *lookups = test_alloc(sizeof(*lookups), 0);
    struct mm_mapping request = gigabyte(4 * KIB);

    test_defer(destroy_space, NULL);
    measure_map(&request);
    for (size_t i = 0; i < LOOKUPS; i++) {
        uint64_t offset = random_below(test_random(), GIB);

        lookups->addresses[i] = vaddr_add(request.start, offset);
        lookups->expected_sum += request.target.value + offset;
    }
    bench_report("bench.lookup.4k", LOOKUPS, measure_lookups, lookups);
}
