/* Tests that go wrong on purpose, so that a lab can see its pipeline turn red. */
#include "arch/alarm.h"
#include "arch/io.h"
#include "tests/harness/cpus.h"
#include "tests/harness/test.h"

static void fail_check(void *argument)
{
    (void)argument;
    CHECK_EQ(2 + 2, 5);
}

TEST(selftest_fail, "selftest.fail")
{
    test_on_chosen_cpu(fail_check, NULL);
}

static NOINLINE void crash_leaf(void)
{
    mmio_write64(vaddr(0), 1);
    test_fail("a write to address 0 did not fault");
}

static NOINLINE void crash_middle(void)
{
    crash_leaf();
}

static void crash_outer(void *argument)
{
    (void)argument;
    crash_middle();
}

TEST(selftest_crash, "selftest.crash")
{
    test_on_chosen_cpu(crash_outer, NULL);
}

static NOINLINE uint64_t overflow_stack(const volatile uint64_t *above)
{
    volatile uint64_t depth[32];

    depth[0] = *above + 1;
    return depth[0] ? overflow_stack(depth) + depth[0] : 0;
}

static void overflow_outer(void *argument)
{
    uint64_t depth = 0;

    (void)argument;
    overflow_stack(&depth);
}

TEST(selftest_overflow, "selftest.overflow")
{
    test_on_chosen_cpu(overflow_outer, NULL);
}

static NOINLINE void hang_leaf(const volatile bool *done)
{
    while (!*done)
        cpu_relax();
}

static void hang_outer(void *argument)
{
    volatile bool done = false;

    (void)argument;
    /* Hangs with interrupts masked, the harder case, wherever the watchdog can end that. */
    if (cpu_self()->index != 0 || alarm_prove() == ALARM_ALWAYS) {
        log_note("spinning with interrupts masked");
        cpu_irq_mask();
    } else {
        log_note("spinning with interrupts open: this machine has no timer that ignores the mask");
    }
    hang_leaf(&done);
}

TEST(selftest_hang, "selftest.hang")
{
    if (interrupt_unavailable())
        test_fail("nothing could end a hang: %s", interrupt_unavailable());
    else if (alarm_prove() == ALARM_NEVER)
        test_fail("nothing could end a hang: no timer's interrupt arrives");
    else
        test_on_chosen_cpu(hang_outer, NULL);
}
