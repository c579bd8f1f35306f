/* The runner with well-behaved tests: checks and results, what a test is given, and profiles. */
#include <inttypes.h>

#include "tests/harness/profiling.h"
#include "tests/host/harness/harness_run.h"

static void checks_nothing(void)
{
    EVENT("ran");
}

static void skips(void)
{
    test_skip("no %s", "luck");
}

static void fails_then_skips(void)
{
    test_fail("too %s", "late");
    test_skip("excuse");
}

CASE(only_a_test_that_checks_and_never_fails_passes)
{
    RUN(passes, checks_nothing, skips, fails_then_skips, passes);
    EXPECT("# RUN a\nok 1 a\n# RUN b\n@ran\n# FAIL the test made no check\nnot ok 2 b\n",
           "\nok 3 c # SKIP no luck\n", "# FAIL too late\nnot ok 4 d\n", "\nok 5 e\n",
           "verdict=fail pass=2 fail=2 skip=1", "stop reason: none");
}

static void fails_every_kind(void)
{
    const char *missing = NULL;

    EVENT("held=%d%d%d", CHECK_EQ(2, 2), CHECK_TEXT("x", "x"), CHECK_ERROR(ERR_BUSY, ERR_BUSY));
    EVENT("held=%d", CHECK_EQ(BIT(32), 0));
    CHECK_TEXT("ab", "a");
    CHECK_TEXT(missing, "");
    REQUIRE_OK(ERR_RANGE);
    EVENT("unreached");
}

static void requires_silently(void)
{
    REQUIRE(options.dry_run);
}

CASE(a_failed_check_gives_its_place_and_both_values)
{
    RUN(fails_every_kind, requires_silently);
    EXPECT("@held=111\n# FAIL tests/host/harness/test_harness.c:",
           "BIT(32): expected 0x0 (0), actual 0x100000000 (4294967296)\n@held=0",
           "expected \"a\", actual \"ab\"", "missing: expected \"\"",
           "expected success (OK), actual out of range (ERR_RANGE)\nnot ok 1 a",
           "FAIL a requirement did not hold\nnot ok 2 b");
    EXPECT_NO("unreached");
}

static void fails_often(void)
{
    for (unsigned i = 0; i < 25; i++)
        CHECK(false, "again");
    machine_fault(FAULT_OTHER, ACCESS_NONE, 0);
}

CASE(failures_are_cut_short_but_a_crash_is_always_shown)
{
    RUN(fails_often, passes);
    assert_int_equal(times_logged("again"), 20);
    EXPECT("FAIL CPU 0: a bad access", "5 more failures are not shown\nnot ok 1 a", "\nok 2 b");
}

static void throws(void)
{
    passes();
    cpu_throw(ERR_DEVICE);
}

CASE(a_test_that_is_thrown_out_fails)
{
    RUN(throws);
    EXPECT("FAIL the test ended early: the device", "not ok 1 a");
}

static void draws(void)
{
    EVENT("seed=%" PRIu64 " draw=%016" PRIx64, test_seed(), random_next(test_random()));
    passes();
}

static uint64_t draw_after(const char *text)
{
    EXPECT(text);
    return strtoull(strstr(strstr(run_log, text), "draw=") + strlen("draw="), NULL, 16);
}

CASE(a_case_is_repeated_by_its_seed_whatever_ran_before)
{
    options.seed = 41;
    options.repeat = 2;
    RUN(draws, draws);
    EXPECT("1..4", "RUN a\n@seed=41", "RUN b.round2\n@seed=42", "\nok 4 b.round2");

    uint64_t draw = draw_after("RUN b.round2");
    assert_int_not_equal(draw, draw_after("RUN a.round2"));
    assert_int_not_equal(draw, draw_after("RUN b\n"));
    options.seed = 42;
    strcpy(cases[0].name, "b");
    RUN(draws);
    assert_int_equal(draw_after("RUN b\n"), draw);
}

static size_t flushed_bytes;

static enum error count_bytes(struct log_sink *sink, const char *text, size_t bytes)
{
    assert_true(sink && text);
    flushed_bytes += bytes;
    return OK;
}

static void adds_a_screen(void)
{
    static struct log_sink sink = {"screen", count_bytes, .draws_on_screen = true};

    log_add_sink(&sink);
    log_pause_screen(true);
    passes();
}

static void takes_long(void)
{
    CHECK_EQ(flushed_bytes, strlen(run_log));
    for (unsigned second = 0; second < 8; second++) {
        test_progress(second, 10);
        machine_spin(second == 4 ? 5000000 : 1);
    }
    CHECK_EQ(flushed_bytes, strlen(run_log));
    test_metric("speed", 12005, "ns");
}

CASE(the_name_and_the_progress_of_a_test_reach_the_sinks_at_once)
{
    RUN(adds_a_screen, takes_long);
    EXPECT("RUN b\n# PROGRESS b 50%\n# METRIC id=speed value=12.005 unit=ns\nok 2 b");
}

static uint64_t free_bytes;
static vaddr_t mapped;
static char *page;

static void takes_things(void)
{
    free_bytes = frames_free_bytes();
    mapped = test_reserve(test_page_bytes(), 0);
    page = test_alloc(test_page_bytes(), 0);
    CHECK_EQ(page[0]++, 0);
    CHECK_OK(mm_map(test_space(), &(struct mm_mapping){mapped, identity_paddr(page),
                                                       test_page_bytes(), PAGE_WRITE, 0}));
    test_defer(say, "first");
    test_defer(say, "second");
    test_skip("enough");
}

static void finds_them_returned(void)
{
    CHECK_OK(mm_reclaim(test_space()));
    CHECK_EQ(frames_free_bytes(), free_bytes);
    CHECK_EQ(mm_is_mapped(mm_lookup(test_space(), mapped)), false);
}

CASE(what_a_test_took_is_given_back_however_it_ends)
{
    RUN(takes_things, finds_them_returned, takes_things);
    EXPECT("@second\n@first\nok 1 a # SKIP enough", "\nok 2 b", "\nok 3 c # SKIP");
}

static void finds_the_page_still_taken(void)
{
    EVENT("freeing gives %s", error_text(frames_free(page, test_page_bytes())));
}

CASE(frames_that_a_tlb_may_still_reach_are_never_used_again)
{
    machine.invalidate_error = ERR_TIMEOUT;
    RUN(takes_things, finds_the_page_still_taken);
    EXPECT("FAIL unmapping after the test: timed out", "not ok 1 a", "freeing gives success");
}

static void wants_all_memory(void)
{
    test_alloc(GIB, 0);
}

static void wants_all_addresses(void)
{
    test_reserve(8 * TIB, 0);
}

static void defers_without_end(void)
{
    for (;;)
        test_defer(say, "deferred");
}

static void crash(void *unused)
{
    (void)unused;
    machine_fault(FAULT_OTHER, ACCESS_NONE, 0);
}

static void cleans_up_badly(void)
{
    test_defer(say, "still cleaned");
    test_defer(crash, NULL);
    CHECK_OK(frames_free(test_alloc(FRAME_BYTES, 0), FRAME_BYTES));
}

CASE(running_out_or_cleaning_up_badly_fails_only_that_test)
{
    RUN(wants_all_memory, wants_all_addresses, defers_without_end, cleans_up_badly, passes);
    EXPECT("no memory is left for a request of 1 GiB\nnot ok 1",
           "no addresses are left for a request of 8 TiB\nnot ok 2", "defers more than 32 calls",
           "not ok 3", "FAIL cleaning up after the test", "@still cleaned",
           "FAIL freeing memory after the test", "not ok 4", "\nok 5 e");
    assert_int_equal(times_logged("@deferred"), 33);
}

static void names_its_grant(void)
{
    EVENT("bar=%u", test_grant()->bar);
    CHECK(test_platform() == &board && test_unmapped_ram().bytes == MIB, "they are the run's");
}

static void between(void)
{
    EVENT("between");
}

CASE(a_case_gets_its_own_grant_or_skips)
{
    run.grants.bars = (struct grant[]){{.bar = 2}, {.bar = 4}};
    run.grants.bar_count = 2;
    run.unmapped_ram.bytes = MIB;
    run.between_tests = between;
    cases[0].grant = 1;
    cases[1].grant = 2;
    RUN(names_its_grant, names_its_grant);
    EXPECT("@between\n@bar=4\nok 1 a", "ok 2 b # SKIP no window was granted with --bar");
}

CASE(tables_change_only_with_the_format_and_end_as_the_runs_own)
{
    cases[1].format = cases[2].format = paging_format_named("64k");
    RUN(passes, passes, passes);
    EXPECT("@tables 4level", "RUN a\nok", "RUN b\n@tables 64k\nok",
           "RUN c\nok 3 c\n# TIME first=1 ms=0,0,0\n@tables 4level");

    machine.format_unavailable = "no such granule";
    RUN(passes, passes);
    EXPECT("ok 2 b # SKIP no such granule");
    EXPECT_NO("@tables 64k");
}

CASE(ram_beyond_reach_skips_another_format_and_fails_the_runs_own)
{
    ram.base = paddr(BIT(50));
    RUN(passes);
    EXPECT("still on firmware's page tables: out of range",
           "FAIL cannot build 4level tables for 0x4000000000000+0x200000", "not ok 1 a");

    run.format = paging_format_named("5level");
    RUN(passes);
    EXPECT("ok 1 a # SKIP this format cannot reach 0x4000000200000");
}

static void is_sampled_twice(void)
{
    for (unsigned i = 0; machine.on_tick && i < 2; i++)
        machine_interrupt(machine.on_tick);
    passes();
}

static void is_sampled_and_crashes(void)
{
    is_sampled_twice();
    machine_fault(FAULT_FORBIDDEN, ACCESS_WRITE, ram.base.value);
}

CASE(each_test_gets_a_profile_of_its_own_even_after_a_crash)
{
    options.profile_hz = 250;
    RUN(is_sampled_twice, is_sampled_and_crashes);
    EXPECT("@ticks source=0 hz=250\n@no ticks\n",
           "PROFILE source=timer hz=250 samples=2 faults=0 lost=0", "caller;leaf 2", "\nok 1 a",
           "hz=250 samples=2 faults=1", "not ok 2 b");
}

static void profiles_itself(void)
{
    const struct profile *profile = test_start_profile(TICK_PMU, 10);

    is_sampled_twice();
    test_stop_profile();
    is_sampled_twice();
    CHECK_EQ(profile_count(profile), 2);
}

static void drops_its_profile(void)
{
    profiles_itself();
    test_drop_profile();
}

CASE(a_test_may_take_a_profile_and_drop_it)
{
    RUN(drops_its_profile, profiles_itself, passes);
    EXPECT("\nok 1 a", "PROFILE source=pmu hz=10 samples=2", "\nok 2 b");
    assert_int_equal(times_logged("PROFILE source="), 1);

    options.profile_hz = 1;
    machine.tick_unavailable = "no counter";
    RUN(passes, profiles_itself);
    EXPECT("# WARN --profile unavailable: no profile: no counter\nok 1 a\n",
           "ok 2 b # SKIP no counter");
    EXPECT_NO("PROFILE");
}

static void fails_twice(void)
{
    test_fail("first");
    test_fail("second");
}

static void tells_the_causes(void)
{
    size_t cursor = 0;

    for (const struct record *each; (each = results_next(&results, RECORD_TEST, &cursor));)
        EVENT("%s has \"%s\"", each->name, each->text);
    passes();
}

CASE(a_result_has_the_first_failure_as_its_cause)
{
    RUN(fails_twice, passes, tells_the_causes);
    EXPECT("a has \"first\"", "b has \"\"");
}

FIXTURE(.setup = run_reset);
