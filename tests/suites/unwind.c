/* The unwinder, against the return addresses that the compiler itself gives. */
#include "arch/io.h"
#include "arch/unwind/symbols.h"
#include "tests/harness/crash.h"
#include "tests/harness/test.h"

#define MAX_FRAMES 48
#define RETURN_ADDRESS() ((uintptr_t)__builtin_return_address(0))

struct chain {
    void (*action)(struct chain *chain); /* called three deep */
    uintptr_t returns[3];
    struct unwind_frame frames[MAX_FRAMES];
    size_t count;
    enum unwind_status status;
};

static NOINLINE void chain_inner(struct chain *chain)
{
    chain->returns[0] = RETURN_ADDRESS();
    chain->action(chain);
}

static NOINLINE void chain_middle(struct chain *chain)
{
    chain->returns[1] = RETURN_ADDRESS();
    chain_inner(chain);
}

static NOINLINE void chain_outer(void *argument)
{
    struct chain *chain = argument;

    chain->returns[2] = RETURN_ADDRESS();
    chain_middle(chain);
}

/* The frames from `first` on are the three functions above, and the chain then ends cleanly. */
static void check_chain(const struct chain *chain, size_t first)
{
    static const char *const names[] = {"chain_inner", "chain_middle", "chain_outer"};

    CHECK_TEXT(unwind_status_text(chain->status), unwind_status_text(UNWIND_END));
    REQUIRE(CHECK(chain->count > first + 3, "expected over %zu frames, actual %zu", first + 3,
                  chain->count));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        CHECK_TEXT(symbol_of(chain->frames[first + i]).name, names[i]);
        CHECK_EQ(chain->frames[first + i + 1].pc, chain->returns[i]);
    }
}

static NOINLINE void capture(struct chain *chain)
{
    struct unwind unwind;

    unwind_from_here(&unwind);
    chain->count = unwind_collect(&unwind, chain->frames, MAX_FRAMES, &chain->status);
    unwind_from_here(&unwind);
    crash_log_backtrace(&unwind);
}

TEST(unwind_chain, "unwind.chain")
{
    struct chain chain = {.action = capture};

    chain_outer(&chain);
    check_chain(&chain, 0);
}

/* Walks with one word of this function's own frame record replaced. */
static NOINLINE void check_corruption(size_t word, uintptr_t value, bool relative,
                                      enum unwind_status expected, size_t expected_count)
{
    volatile uintptr_t *record = __builtin_frame_address(0);
    uintptr_t saved = record[word];
    struct unwind_frame frames[MAX_FRAMES];
    struct unwind unwind;
    enum unwind_status status;

    record[word] = value + (relative ? (uintptr_t)record : 0);
    unwind_from_here(&unwind);
    size_t count = unwind_collect(&unwind, frames, MAX_FRAMES, &status);
    record[word] = saved;

    CHECK_TEXT(unwind_status_text(status), unwind_status_text(expected));
    CHECK_EQ(count, expected_count);
}

TEST(unwind_corrupt, "unwind.corrupt")
{
    uintptr_t guard = cpu_self()->stacks[CPU_TASK_STACK].low - sizeof(struct unwind_record);

    check_corruption(0, 0, true, UNWIND_BACKWARD, 1);
    check_corruption(0, 17, true, UNWIND_MISALIGNED, 1);
    check_corruption(0, 0, false, UNWIND_OFF_STACK, 1);
    check_corruption(0, guard, false, UNWIND_OFF_STACK, 1);
    check_corruption(1, 0, true, UNWIND_NOT_CODE, 0);
}

static struct chain *faulting_chain;

static void capture_in_handler(const struct trap *trap)
{
    struct chain *chain = faulting_chain;
    struct unwind unwind;

    (void)trap;
    unwind_from_here(&unwind);
    chain->count = unwind_collect(&unwind, chain->frames, MAX_FRAMES, &chain->status);
}

static NOINLINE void read_null(struct chain *chain)
{
    mmio_read64(vaddr(0));
    capture(chain);
}

/* From inside the handler, across the exception, and on down the stack that it struck. */
TEST(unwind_fault, "unwind.fault")
{
    struct chain chain = {.action = read_null};
    size_t struck = 0;

    faulting_chain = &chain;
    trap_reporter *usual = trap_set_reporter(capture_in_handler);
    enum error error = cpu_try(chain_outer, &chain);
    trap_set_reporter(usual);

    CHECK_ERROR(error, ERR_FAULT);
    while (struck < chain.count && chain.frames[struck].source != UNWIND_INTERRUPTED)
        struck++;
    check_chain(&chain, struck + 1);
    CHECK_TEXT(symbol_of(chain.frames[struck]).name, "read_null");
}
