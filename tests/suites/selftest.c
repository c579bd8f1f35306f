/* Tests that go wrong on purpose, so that a lab can see its pipeline turn red. */
#include "arch/io.h"
#include "tests/harness/test.h"

TEST(selftest_fail, "selftest.fail")
{
    CHECK_EQ(2 + 2, 5);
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

TEST(selftest_crash, "selftest.crash")
{
    crash_middle();
}

static NOINLINE uint64_t overflow_stack(const volatile uint64_t *above)
{
    volatile uint64_t depth[32];

    depth[0] = *above + 1;
    return depth[0] ? overflow_stack(depth) + depth[0] : 0;
}

TEST(selftest_overflow, "selftest.overflow")
{
    uint64_t depth = 0;

    overflow_stack(&depth);
}
