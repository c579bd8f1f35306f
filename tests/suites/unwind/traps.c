/* Exceptions in unprivileged code and inside a handler, and guarded probes. */
#include "arch/io.h"
#include "arch/unwind/symbols.h"
#include "tests/harness/crash.h"
#include "tests/harness/test.h"
#include "tests/harness/user.h"

#define MAX_FRAMES 48

/* The boot CPU's APIC base, and a number that neither vendor has assigned. */
#define PRESENT_MSR 0x1b
#define ABSENT_MSR 0x2badbad0

struct walk {
    struct unwind_frame frames[MAX_FRAMES];
    size_t count;
    enum unwind_status status;
};

static struct walk interrupted, callers;
static bool logs_backtrace;
static uint64_t claimed_excess;
static uint64_t words_read;

static void collect(struct unwind *unwind, struct walk *walk)
{
    walk->count = unwind_collect(unwind, walk->frames, MAX_FRAMES, &walk->status);
}

static void capture_both_chains(const struct trap *trap)
{
    struct unwind unwind;
    struct unwind_user user;

    unwind_from_trap(&unwind, trap);
    if (claimed_excess) {
        user = *unwind.scope.user;
        user.stack.high += claimed_excess;
        unwind.scope.user = &user;
    }
    /* Counted here, where no sample of the profiler's can add its own. */
    words_read = test_user_words_read();
    collect(&unwind, &interrupted);
    words_read = test_user_words_read() - words_read;
    callers.count = 0;
    if (unwind_from_user_call(&unwind, trap))
        collect(&unwind, &callers);
    if (logs_backtrace)
        crash_log_chains(trap);
}

static bool has_function(const struct walk *walk, void (*function)(void))
{
    for (size_t i = 0; i < walk->count; i++) {
        if (symbol_of(walk->frames[i]).start == (uintptr_t)function)
            return true;
    }
    return false;
}

/* If `forged` is not 0, it becomes this function's saved frame pointer before the fault. */
static NOINLINE uint64_t user_inner(uintptr_t forged)
{
    if (forged)
        *(volatile uintptr_t *)__builtin_frame_address(0) = forged;
    return mmio_read64(vaddr(0));
}

static NOINLINE uint64_t user_middle(uintptr_t forged)
{
    return user_inner(forged) + 1;
}

static uint64_t user_outer(void *forged)
{
    return user_middle((uintptr_t)forged) + 1;
}

static void fault_in_user(const struct test_user *user, uintptr_t forged)
{
    uint64_t result;

    logs_backtrace = !forged;
    trap_reporter *usual = trap_set_reporter(capture_both_chains);
    enum error error = user_call(&user->unwind, user_outer, (void *)forged, &result, NULL);
    trap_set_reporter(usual);
    REQUIRE(CHECK_ERROR(error, ERR_FAULT));
}

TEST(unwind_user, "unwind.user")
{
    test_notes_are_details();

    static const char *const names[] = {"user_inner", "user_middle", "user_outer"};

    fault_in_user(test_user_create(0), 0);
    CHECK_TEXT(unwind_status_text(interrupted.status), unwind_status_text(UNWIND_END));
    REQUIRE(CHECK_EQ(interrupted.count, COUNT_OF(names)));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        CHECK_TEXT(symbol_of(interrupted.frames[i]).name, names[i]);
        CHECK_EQ(interrupted.frames[i].unprivileged, true);
    }
    CHECK_TEXT(unwind_status_text(callers.status), unwind_status_text(UNWIND_END));
    CHECK(has_function(&callers, unwind_user), "the privileged chain does not reach the test");
}

/* The walk reads user_inner's own record, which is two words, and nothing where that points. */
static void check_forgery(const struct test_user *user, uintptr_t forged,
                          enum unwind_status expected)
{
    fault_in_user(user, forged);
    CHECK_TEXT(unwind_status_text(interrupted.status), unwind_status_text(expected));
    CHECK_EQ(interrupted.count, 2);
    CHECK_EQ(words_read, 2);
}

static void claim_no_excess(void *argument)
{
    (void)argument;
    claimed_excess = 0;
}

TEST(unwind_user_forged, "unwind.user-forged")
{
    test_notes_are_details();

    struct test_user *user = test_user_create(0);
    uint64_t page_bytes = test_page_bytes();
    uintptr_t above = user->unwind.stack.high;

    test_defer(claim_no_excess, NULL);
    check_forgery(user, (uintptr_t)__builtin_frame_address(0), UNWIND_OFF_STACK);
    check_forgery(user, above, UNWIND_OFF_STACK);

    /* The same again, with a stack that is wrongly said to reach over that page. */
    claimed_excess = page_bytes;
    check_forgery(user, above, UNWIND_UNREADABLE);
    REQUIRE_OK(mm_map(test_space(), &(struct mm_mapping){vaddr(above), identity_paddr(user->shared),
                                                         page_bytes, PAGE_RAM, 0}));
    check_forgery(user, above, UNWIND_UNREADABLE);
}

static NOINLINE void first_fault(void *argument)
{
    (void)argument;
    mmio_read64(vaddr(0));
    test_fail("a read of address 0 did not fault");
}

static void fault_while_reporting(const struct trap *trap)
{
    if (cpu_self()->trap_depth == 1)
        mmio_read64(vaddr(sizeof(uint64_t)));
    else
        capture_both_chains(trap);
}

/* The second report leads through the first handler, and across its exception too. */
TEST(unwind_nested, "unwind.nested")
{
    test_notes_are_details();

    size_t exceptions = 0;

    logs_backtrace = true;
    interrupted.count = 0;
    trap_reporter *usual = trap_set_reporter(fault_while_reporting);
    enum error error = cpu_try(first_fault, NULL);
    trap_set_reporter(usual);

    CHECK_ERROR(error, ERR_FAULT);
    REQUIRE(CHECK(interrupted.count > 0, "the fault inside the handler was not reported"));
    for (size_t i = 0; i < interrupted.count; i++)
        exceptions += interrupted.frames[i].source == UNWIND_INTERRUPTED;
    CHECK_EQ(exceptions, 2);
    CHECK_TEXT(symbol_of(interrupted.frames[0]).name, "fault_while_reporting");
    CHECK(has_function(&interrupted, unwind_nested), "the chain does not reach the test");
}

TEST(unwind_probes, "unwind.probes")
{
    test_notes_are_details();

    static const uint64_t known = UINT64_C(0x0123456789abcdef);
    struct fault fault = {0};
    uint64_t value = 0;
    uint32_t half = 0;

    CHECK_OK(probe_read64(vaddr_of(&known), &value, &fault));
    CHECK_EQ(value, known);
    CHECK_OK(probe_read32(vaddr_of(&known), &half, &fault));
    CHECK_EQ(half, (uint32_t)known);
    CHECK_ERROR(probe_read32(vaddr(4), &half, &fault), ERR_FAULT);
    CHECK_EQ(fault.address.value, 4);

    enum error error = probe_read_msr(PRESENT_MSR, &value, &fault);
    if (error == ERR_UNSUPPORTED)
        return;
    CHECK_OK(error);
    /* A hypervisor may answer for any MSR, so either result will do. Coming back is the test. */
    error = probe_read_msr(ABSENT_MSR, &value, &fault);
    CHECK(error == OK || fault.kind == FAULT_INSTRUCTION, "an absent MSR gives vector %u",
          fault.vector);
    log_note("an absent MSR %s", error == OK ? "reads without a fault" : "faults");
}
