/* The runner with tests that go wrong: crashes and hangs, on any CPU and without privilege. */
#include "tests/harness/cpus.h"
#include "tests/harness/user.h"
#include "tests/host/harness/harness_run.h"

#define CHAIN "# backtrace:\n#   [0] 0x00000110 leaf+0x10\n#   [1] 0x00000220 caller+0x20\n"

static void writes_to_ram(void)
{
    test_defer(say, "cleaned");
    machine_fault(FAULT_FORBIDDEN, ACCESS_WRITE, ram.base.value + 8);
    EVENT("unreached");
}

static void reads_nowhere(void)
{
    machine_fault(FAULT_UNMAPPED, ACCESS_READ, BIT(60));
}

CASE(a_crash_is_reported_in_full_and_the_run_goes_on)
{
    RUN(writes_to_ram, reads_nowhere, passes);
    EXPECT("# FAIL CPU 0: a bad write\n", "r0=00000000000000a0", "r2=00000000000000a2\n",
           "r3=00000000000000a3\n# walk of 0x200008 (4level), from the root: 0x",
           "page size 2 MiB, rw- write-back, physical address 0x200008\n", CHAIN,
           "\n@cleaned\nnot ok 1 a", "beyond the address space\n#   no page is mapped there",
           "not ok 2 b", "\nok 3 c");
    EXPECT_NO("unreached");
    EXPECT_NO("overflow");
}

static void overflows(void)
{
    machine_fault(FAULT_UNMAPPED, ACCESS_WRITE, (uintptr_t)machine_stack() - 1);
}

static void misses_the_guard(void)
{
    machine_fault(FAULT_UNMAPPED, ACCESS_WRITE, (uintptr_t)machine_stack() - CPU_GRANULE_BYTES - 1);
}

CASE(a_fault_in_a_guard_is_called_an_overflow)
{
    RUN(overflows, misses_the_guard);
    EXPECT("FAIL CPU 0: stack overflow: a bad write", "not ok 1 a", "FAIL CPU 0: a bad write");
}

static void crashes_deep(void)
{
    machine_lay_chain(machine_stack(), 100);
    reads_nowhere();
}

static void crashes_with_a_broken_chain(void)
{
    machine_stack()[2] = 1;
    reads_nowhere();
}

static void jumps_away(void)
{
    struct unwind_registers at = {.pc = 0x40, .sp = (uintptr_t)&machine_stack()[250]};

    machine_trap((struct trap){.fault.kind = FAULT_INSTRUCTION, .at = &at});
}

CASE(a_long_chain_is_cut_and_a_broken_one_is_followed_by_guesses)
{
    RUN(crashes_deep, crashes_with_a_broken_chain, jumps_away);
    EXPECT("[31] 0x00000220", "not ok 1 a", "[2] 0x00000220 caller+0x20\n",
           "guesses from the rest of the stack, which may be stale:\n#   [?] 0x00000220 caller",
           "further guesses are left out", "not ok 2 b", "[0] outside the image's code, at 0x40",
           "stale:\n#   none", "not ok 3 c");
    EXPECT_NO("[32]");

    options.always_scan = true;
    RUN(reads_nowhere);
    EXPECT(CHAIN "# guesses from the whole stack");
}

static void takes_an_nmi(void)
{
    machine_fault(FAULT_NMI, ACCESS_NONE, 0);
    EVENT("went on");
}

static void takes_an_nmi_under_a_lock(void)
{
    struct lock lock = {0};

    CHECK_OK(lock_acquire(&lock));
    takes_an_nmi();
    lock_release(&lock);
}

CASE(an_nmi_fails_a_test_and_ends_it_where_that_is_safe)
{
    RUN(takes_an_nmi, takes_an_nmi_under_a_lock, passes);
    EXPECT(CHAIN "not ok 1 a", "@went on\nnot ok 2 b", "\nok 3 c");
}

static void takes_a_machine_error(void)
{
    test_defer(say, "cleaned");
    machine_fault(FAULT_MACHINE_ERROR, ACCESS_NONE, 0);
}

CASE(after_a_machine_error_nothing_more_runs)
{
    RUN(takes_a_machine_error, passes);
    EXPECT("FAIL the run ends here: the machine reported a hardware error\nnot ok 1 a\n"
           "ok 2 b # SKIP the machine reported a hardware error",
           "verdict=fail", "stop reason: the machine");
    EXPECT_NO("cleaned");
}

static void takes_nearly_too_long(void)
{
    machine_spin(RUN_TIMEOUT_US / 2);
    passes();
}

static void hangs(void)
{
    test_defer(say, "cleaned");
    machine_spin(FOREVER_US);
    EVENT("unreached");
}

static void hang(void *unused)
{
    (void)unused;
    machine_spin(FOREVER_US);
}

static void hangs_in_cleaning_up(void)
{
    test_defer(hang, NULL);
    passes();
}

CASE(the_watchdog_ends_a_hang_and_gives_each_test_its_own_time)
{
    RUN(takes_nearly_too_long, takes_nearly_too_long, hangs, hangs_in_cleaning_up, passes);
    EXPECT("\nok 1 a", "\nok 2 b", "FAIL CPU 0: still running after the timeout of 100.000 s",
           CHAIN, "\n@cleaned\nnot ok 3 c", "timeout of 60.000 s", "not ok 4 d", "\nok 5 e");
    EXPECT_NO("unreached");
}

static uint64_t held_us;

static void overruns_under_a_lock(void)
{
    static struct lock lock;

    CHECK_OK(lock_acquire(&lock));
    machine_spin(RUN_TIMEOUT_US + held_us);
    EVENT("unlocking");
    lock_release(&lock);
    EVENT("unreached");
}

CASE(a_hang_under_a_lock_is_ended_at_the_unlock_or_ends_the_run)
{
    held_us = 1000000;
    RUN(overruns_under_a_lock, passes);
    EXPECT("still running", "@unlocking\nnot ok 1 a", "\nok 2 b\n");
    assert_int_equal(times_logged("still running"), 1);

    held_us = FOREVER_US;
    RUN(overruns_under_a_lock, passes);
    EXPECT("not ok 1 a\nok 2 b # SKIP a test was abandoned while it held a lock");
    EXPECT_NO("unlocking");
}

static void sign(void *unused)
{
    (void)unused;
    EVENT("on %u", cpu_self()->index);
    passes();
}

static void runs_everywhere(void)
{
    EVENT("online=%u", test_require_cpus());
    test_start_cpus();
    test_on_all_cpus(sign, NULL);
}

static void runs_where_chosen(void)
{
    test_on_chosen_cpu(sign, NULL);
}

CASE(other_cpus_are_started_once_for_a_test_that_asks)
{
    RUN(runs_everywhere, runs_where_chosen);
    EXPECT("RUN a\n@start CPUs\n@online=3\n@on 1\n@on 2\n@on 0\n@stop CPUs\nok 1 a\n"
           "# RUN b\n@on 0\nok 2 b");

    options.cpu = 2;
    RUN(runs_where_chosen);
    EXPECT("@start CPUs\n@on 2\n@stop CPUs\nok 1 a");
}

CASE(a_lost_cpu_is_named_once_and_gets_no_work)
{
    options.cpu = 1;
    machine.tempers[1] = CPU_ABSENT;
    RUN(runs_everywhere, runs_where_chosen);
    EXPECT("CPU 1 (ID 0x10) is left out: it is absent: -7\n@online=2\n@on 2\n@on 0", "\nok 1 a",
           "FAIL CPU 1 takes no work", "not ok 2 b");
    assert_int_equal(times_logged("left out"), 1);

    machine.tempers[2] = CPU_ABSENT;
    RUN(runs_everywhere);
    EXPECT("ok 1 a # SKIP no other CPU answers");
}

static void crash(void *unused)
{
    (void)unused;
    reads_nowhere();
}

static void crashes_elsewhere(void)
{
    test_require_cpus();
    test_on_cpu(&cpus[2], crash, NULL);
    EVENT("unreached");
}

CASE(a_crash_on_another_cpu_ends_the_test)
{
    RUN(crashes_elsewhere, passes);
    EXPECT("FAIL CPU 2: a bad read", CHAIN "@stop CPUs\nnot ok 1 a", "\nok 2 b");
}

CASE(a_cpu_that_hangs_is_blamed_and_not_the_one_that_waits)
{
    machine.tempers[1] = CPU_HANGS;
    RUN(runs_everywhere, passes);
    EXPECT("FAIL CPU 1 did not finish in time", "FAIL CPU 1: still running",
           CHAIN "@stop CPUs\nnot ok 1 a", "\nok 2 b\n");
    EXPECT_NO("CPU 0");
}

CASE(a_cpu_that_cannot_be_stopped_ends_the_run)
{
    machine.tempers[2] = CPU_DEAF;
    RUN(runs_everywhere, passes);
    EXPECT("FAIL CPU 2 cannot be interrupted", "not ok 1 a\nok 2 b # SKIP a CPU is out of control");
}

static void take_a_lock(void *unused)
{
    static struct lock lock;

    (void)unused;
    CHECK_OK(lock_acquire(&lock));
}

static void leaves_a_lock_elsewhere(void)
{
    test_require_cpus();
    test_on_cpu(&cpus[1], take_a_lock, NULL);
}

CASE(a_lock_that_another_cpu_keeps_ends_the_run)
{
    RUN(leaves_a_lock_elsewhere, passes);
    EXPECT("not ok 1 a\nok 2 b # SKIP a CPU was abandoned while it held a lock");
}

static page_attrs attrs_at(uint64_t address)
{
    return mm_lookup(test_space(), vaddr(address)).attrs & PAGE_PERMISSIONS;
}

static uint64_t read_shared(void *address)
{
    return *(const uint64_t *)machine_resolve((uintptr_t)address);
}

static void shares_a_page(void)
{
    struct test_user *user = test_user_create(2 * MIB);
    const struct unwind_user *view = &user->unwind;

    *(uint64_t *)user->shared = 77;
    CHECK_EQ(test_user_call(user, read_shared, user->shared_for_user), 77);
    CHECK_EQ(mm_page_bytes(mm_lookup(test_space(), vaddr(view->alias_start))), 2 * MIB);
    CHECK_EQ(attrs_at(view->alias_start), PAGE_USER | PAGE_USER_EXEC);
    CHECK_EQ(attrs_at(view->stack.low), PAGE_USER | PAGE_WRITE);
    CHECK_EQ(attrs_at(view->stack.low - 1) | attrs_at(view->stack.high), 0);
    /* The unwinder's reader does not follow an unprivileged chain into privileged memory. */
    CHECK_EQ(view->read(ram.base.value, user->shared, sizeof(uint64_t)), false);
    CHECK_EQ(test_user_words_read(), 0);
}

static uint64_t crash_unprivileged(void *argument)
{
    const struct unwind_user *view = argument;
    uintptr_t fp = view->stack.high - sizeof(struct unwind_record);
    struct unwind_registers at = {view->alias_start + IN_LEAF, fp, fp, 0};

    *(struct unwind_record *)machine_resolve(fp) =
        (struct unwind_record){1, view->alias_start + IN_CALLER};
    machine_trap((struct trap){.fault.kind = FAULT_INSTRUCTION, .at = &at, .unprivileged = true});
    return 0;
}

static void crashes_unprivileged(void)
{
    struct test_user *user = test_user_create(0);

    test_user_call(user, crash_unprivileged, &user->unwind);
    EVENT("unreached");
}

CASE(unprivileged_code_gets_its_own_mappings_and_its_own_chain)
{
    RUN(shares_a_page, crashes_unprivileged);
    EXPECT("@code published\nok 1 a",
           "-- exception in unprivileged code --\n#   [0] 0x00000110 leaf+0x10\n#   [1] 0x00000220",
           "that code was entered from here:\n# backtrace of the callers:\n#   [0] 0x00000220",
           "not ok 2 b");
    EXPECT_NO("guesses");
    EXPECT_NO("unreached");

    machine.user_unavailable = "no such mode";
    RUN(shares_a_page);
    EXPECT("ok 1 a # SKIP no such mode");
}

FIXTURE(.setup = run_reset);
