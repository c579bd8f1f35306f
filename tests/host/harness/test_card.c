/* What a test of the user's own card may map. */
#include "tests/harness/card.h"

#include "tests/host/harness/harness_run.h"

#define BAR_BASE UINT64_C(0x80000000)
#define GRANT_OFFSET (64 * KIB)
#define GRANT_BYTES (128 * KIB)

static struct grant grant;
static struct window_request {
    uint64_t offset, bytes;
    enum page_type type;
} wanted;

static int grant_part_of_a_bar(void **state)
{
    int status = run_reset(state);

    grant = (struct grant){board_add(0x102, 0, 0), 2, GRANT_OFFSET,
                           .range = {paddr(BAR_BASE + GRANT_OFFSET), GRANT_BYTES}};
    run.grants = (struct grants){&grant, .bar_count = 1};
    tests[0].cases = TEST_PER_CARD;
    tests[0].card = (struct test_card){0x1234, 0xabcd, 2};
    wanted = (struct window_request){GRANT_OFFSET, 4, PAGE_DEVICE};
    return status;
}

static void maps(void)
{
    vaddr_t start = test_map_window(wanted.offset, wanted.bytes, wanted.type);

    EVENT("mapped");
    for (uint64_t at = 0; at < wanted.bytes; at++) {
        struct mm_translation found = mm_lookup(test_space(), vaddr_add(start, at));

        REQUIRE(CHECK_EQ(found.address.value, BAR_BASE + wanted.offset + at));
        REQUIRE(CHECK_EQ(found.attrs, wanted.type | PAGE_WRITE));
    }
}

static void expect_unmapped(const char *why)
{
    RUN(maps);
    EXPECT(why);
    EXPECT_NO("mapped");
}

CASE(offsets_count_from_the_start_of_the_bar)
{
    wanted = (struct window_request){2 * GRANT_OFFSET - 4, 8, PAGE_WC};
    RUN(maps);
    EXPECT("writing 0001:02:00.0 BAR 2, 0x1fffc+0x8", "\nok 1 a\n");
    wanted = (struct window_request){GRANT_OFFSET, GRANT_BYTES, PAGE_DEVICE};
    RUN(maps);
    EXPECT("\nok 1 a\n");
}

CASE(nothing_outside_the_grant_is_mapped_and_an_unused_grant_fails)
{
    static const struct window_request outside[] = {{GRANT_OFFSET - 1, 2, PAGE_DEVICE},
                                                    {GRANT_OFFSET + GRANT_BYTES - 1, 2, PAGE_WC},
                                                    {GRANT_OFFSET + 8, UINT64_MAX, PAGE_DEVICE},
                                                    {UINT64_MAX, 2, PAGE_DEVICE}};

    for (size_t i = 0; i < COUNT_OF(outside); i++) {
        wanted = outside[i];
        expect_unmapped("FAIL no test could use BAR 2 of 0001:02:00.0, which --bar grants: the "
                        "grant does not hold 0x");
    }
}

CASE(a_page_that_is_granted_in_part_is_not_mapped)
{
    grant.range.bytes = 256;
    expect_unmapped("whole pages");
    grant.offset = wanted.offset += 256;
    grant.range = (struct phys_range){paddr(BAR_BASE + grant.offset), GRANT_BYTES};
    expect_unmapped("whole pages");
}

CASE(without_its_grant_the_test_skips_and_names_it)
{
    cases[0].grant = 1;
    expect_unmapped("ok 1 a # SKIP BAR 2 of 1234:abcd was not granted with --bar");
}

CASE(a_dry_run_a_write_only_grant_and_a_cacheable_type_map_nothing)
{
    options.dry_run = true;
    expect_unmapped("would write 0001:02:00.0 BAR 2, 0x10000+0x4");
    grant.is_write_only = true;
    expect_unmapped("the grant is write-only");
    wanted.type = PAGE_RAM;
    expect_unmapped("PAGE_DEVICE or PAGE_WC");
}

static void checks_nothing(void)
{
    test_map_window(wanted.offset, wanted.bytes, wanted.type);
}

CASE(mapping_alone_is_no_pass)
{
    RUN(checks_nothing);
    EXPECT("not ok 1 a");
}

FIXTURE(.setup = grant_part_of_a_bar);
