/* The profiler, on work whose profile is known. */
#include <inttypes.h>

#include "arch/io.h"
#include "arch/mmu.h"
#include "arch/unwind/symbols.h"
#include "tests/harness/cpus.h"
#include "tests/harness/profiling.h"
#include "tests/harness/user.h"
#include "tests/suites/pages.h"

#define HZ 5000

/* Chance alone then puts a share 5 points off about once in 10^8 runs. */
#define SPLIT_SAMPLES 2800
#define TOLERANCE_POINTS 5
#define STEPS_PER_TENTH 2000

#define FEW_SAMPLES 20

/* Aligned alike, as a loop that crosses a page or a fetch block may run slower than the others. */
#define WORKER NOINLINE __attribute__((aligned(256)))

/* Each step waits for a multiplication, so the loop's place in memory does not set its speed. */
static ALWAYS_INLINE uint64_t churn(uint64_t value, unsigned steps)
{
    while (steps--)
        value = random_mix(random_mix(value));
    return value;
}

static WORKER uint64_t seventy_percent(uint64_t value)
{
    return churn(value, 7 * STEPS_PER_TENTH);
}

static WORKER uint64_t twenty_percent(uint64_t value)
{
    return churn(value, 2 * STEPS_PER_TENTH);
}

static WORKER uint64_t ten_percent(uint64_t value)
{
    return churn(value, STEPS_PER_TENTH);
}

static bool is_in(uint32_t frame, const void *function)
{
    struct unwind_frame at = {.pc = (uintptr_t)image_start + (frame & ~SAMPLE_UNPRIVILEGED),
                              .source = UNWIND_INTERRUPTED};

    return symbol_of(at).start == (uintptr_t)function;
}

static size_t count_in(const struct profile *profile, const void *function)
{
    size_t count = 0;

    for (size_t i = 0; i < profile_count(profile); i++)
        count += is_in(profile->samples[i].frames[0], function);
    return count;
}

static void check_share(const struct profile *profile, const void *function, uint64_t percent)
{
    uint64_t actual = 100 * count_in(profile, function);
    uint64_t total = profile_count(profile);

    CHECK(actual + TOLERANCE_POINTS * total >= percent * total &&
              actual <= (percent + TOLERANCE_POINTS) * total,
          "expected a share of %" PRIu64 "%%, actual %" PRIu64 "%%", percent, actual / total);
}

/* It runs to a count of samples, not of seconds, and the watchdog ends it if none come. */
static void check_split(enum tick_source source)
{
    const struct profile *profile = test_start_profile(source, HZ);
    volatile uint64_t value = test_seed();

    while (profile->ticks < SPLIT_SAMPLES)
        value = ten_percent(twenty_percent(seventy_percent(value)));
    test_stop_profile();
    check_share(profile, seventy_percent, 70);
    check_share(profile, twenty_percent, 20);
    check_share(profile, ten_percent, 10);
}

TEST(profile_timer, "profile.timer")
{
    test_notes_are_details();
    check_split(TICK_TIMER);
}

TEST(profile_pmu, "profile.pmu")
{
    test_notes_are_details();
    check_split(TICK_PMU);
}

/* The CPUs take turns, so that the samples in here during a turn can be only that CPU's. */
static NOINLINE void work_in_turn(void *argument)
{
    const struct profile *profile = argument;
    size_t wanted = count_in(profile, seventy_percent) + FEW_SAMPLES;
    volatile uint64_t value = 0;
    bool sampled = false;

    /* Counted once a turn: a sample that is being taken still holds an older profile's frames. */
    while (!sampled && profile->claimed < profile->capacity) {
        for (unsigned i = 0; i < 16; i++)
            value = seventy_percent(value);
        sampled = count_in(profile, seventy_percent) >= wanted;
    }
    CHECK(sampled, "CPU %u was not sampled", cpu_self()->index);
}

TEST(profile_cpus, "profile.cpus")
{
    test_notes_are_details();

    const struct profile *profile = test_start_profile(TICK_TIMER, PROFILE_DEFAULT_HZ);

    test_require_cpus();
    FOR_EACH_OTHER_CPU (cpu) {
        if (cpu->index <= 4 || !cpu->next)
            test_on_cpu(cpu, work_in_turn, (void *)profile);
    }
    test_drop_profile();
}

static NOINLINE uint64_t spin_inner(uint64_t value)
{
    return churn(value, STEPS_PER_TENTH * 20);
}

static NOINLINE uint64_t spin_middle(uint64_t value)
{
    return spin_inner(value) + 1;
}

static uint64_t spin_outer(void *argument)
{
    return spin_middle((uintptr_t)argument) + 1;
}

static void check_user_sample(const struct sample *sample, uint64_t page_bytes, const void *test)
{
    const void *const chain[] = {spin_inner, spin_middle, spin_outer};
    bool reaches_test = false;

    CHECK_EQ(BIT(sample->code_page_shift), page_bytes);
    CHECK_EQ(sample->is_whole, true);
    for (size_t i = 0; i < sample->depth; i++) {
        CHECK_EQ(!!(sample->frames[i] & SAMPLE_UNPRIVILEGED), i < COUNT_OF(chain));
        if (i < COUNT_OF(chain))
            CHECK(is_in(sample->frames[i], chain[i]), "frame %zu is at 0x%" PRIx32, i,
                  sample->frames[i]);
        reaches_test |= is_in(sample->frames[i], test);
    }
    CHECK(reaches_test, "the privileged chain does not reach the test");
}

/* Every format has pages of this size, as blocks or as runs. */
#define HUGE_BYTES (2 * MIB)

TEST(profile_user, "profile.user")
{
    test_notes_are_details();

    const struct test_user *user = test_user_create(HUGE_BYTES);
    const struct profile *profile = test_start_profile(TICK_TIMER, HZ);

    while (count_in(profile, spin_inner) < FEW_SAMPLES)
        test_user_call(user, spin_outer, NULL);
    test_stop_profile();
    for (size_t i = 0; i < profile_count(profile); i++) {
        if (is_in(profile->samples[i].frames[0], spin_inner))
            check_user_sample(&profile->samples[i], HUGE_BYTES, profile_user);
    }
}

static const struct sample *last_fault(const struct profile *profile)
{
    size_t count = profile_count(profile);

    while (count > 0 && !profile->samples[count - 1].is_fault)
        count--;
    REQUIRE(CHECK(count > 0, "the fault was not sampled"));
    return &profile->samples[count - 1];
}

/* For each page size: data that refuses a write, and privileged code that faults in such a page. */
TEST(profile_pages, "profile.pages")
{
    test_notes_are_details();

    const struct profile *profile = test_start_profile(TICK_TIMER, PROFILE_DEFAULT_HZ);
    struct test_page page;

    FOR_EACH_PAGE_SIZE (bytes) {
        if (!test_page_map(&page, bytes, PAGE_RAM))
            continue;
        expect_fault(page.alias, ACCESS_WRITE, FAULT_FORBIDDEN);
        CHECK_EQ(BIT(last_fault(profile)->data_page_shift), bytes);
        CHECK_EQ(
            last_fault(profile)->code_page_shift,
            mm_lookup(test_space(), vaddr((uintptr_t)image_start + last_fault(profile)->frames[0]))
                .page_shift);
        expect_fault(page.alias, ACCESS_EXECUTE, FAULT_FORBIDDEN);
        CHECK_EQ(BIT(last_fault(profile)->code_page_shift), bytes);
    }
    expect_fault(vaddr(0), ACCESS_READ, FAULT_UNMAPPED);
    CHECK_EQ(last_fault(profile)->data_page_shift, 0);
}
