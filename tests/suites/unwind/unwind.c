/* The unwinder, against the return addresses that the compiler itself gives. */
#include <string.h>

#include "arch/store.h"
#include "arch/unwind/scan.h"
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
    test_notes_are_details();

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
    test_notes_are_details();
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

/* Has the action fault, walks from the handler, and gives the interrupted frame's index. */
static size_t walk_across_fault(struct chain *chain)
{
    size_t interrupted = 0;

    faulting_chain = chain;
    trap_reporter *usual = trap_set_reporter(capture_in_handler);
    enum error error = cpu_try(chain_outer, chain);
    trap_set_reporter(usual);

    CHECK_ERROR(error, ERR_FAULT);
    while (interrupted < chain->count && chain->frames[interrupted].source != UNWIND_INTERRUPTED)
        interrupted++;
    return interrupted;
}

/* From inside the handler, across the exception, and on down the stack that it interrupted. */
TEST(unwind_fault, "unwind.fault")
{
    test_notes_are_details();

    struct chain chain = {.action = read_null};
    size_t interrupted = walk_across_fault(&chain);

    check_chain(&chain, interrupted + 1);
    CHECK_TEXT(symbol_of(chain.frames[interrupted]).name, "read_null");
}

/* Volatile, so that the compiler neither sees the faults coming nor expands libc's functions. */
static void *volatile nowhere;
static volatile size_t leaf_result;
static volatile size_t copy_bytes = 512;

static NOINLINE size_t plain_leaf(const volatile size_t *place)
{
    return *place;
}

static void call_plain_leaf(struct chain *chain)
{
    (void)chain;
    leaf_result = plain_leaf(nowhere);
}

static void call_store_block(struct chain *chain)
{
    store_block(vaddr_of(nowhere), chain->frames);
}

/* On x86-64, a copy this long begins by pushing registers. */
static void call_memcpy(struct chain *chain)
{
    memcpy(nowhere, chain->frames, copy_bytes);
}

static void call_strlen(struct chain *chain)
{
    (void)chain;
    leaf_result = strlen(nowhere);
}

static void call_nowhere(struct chain *chain)
{
    ((cpu_function *)nowhere)(chain);
}

/* Faults where the frame pointer is still the caller's, so that it alone would skip the caller. */
TEST(unwind_leaf, "unwind.leaf")
{
    test_notes_are_details();

    static const struct {
        void (*action)(struct chain *chain);
        const char *caller;
        const char *leaf;
    } cases[] = {
        {call_plain_leaf, "call_plain_leaf", "plain_leaf"},
        {call_store_block, "call_store_block", "store_block"},
        {call_memcpy, "call_memcpy", "memcpy"},
        {call_strlen, "call_strlen", "strlen"},
        {call_nowhere, "call_nowhere", NULL},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct chain chain = {.action = cases[i].action};
        size_t interrupted = walk_across_fault(&chain);

        check_chain(&chain, interrupted + 2);
        CHECK_TEXT(symbol_of(chain.frames[interrupted + 1]).name, cases[i].caller);
        if (cases[i].leaf)
            CHECK_TEXT(symbol_of(chain.frames[interrupted]).name, cases[i].leaf);
        else
            CHECK_EQ(chain.frames[interrupted].pc, 0);
    }
}

struct findings {
    size_t count;
    uintptr_t pcs[4 * MAX_FRAMES];
};

/* tests/qemu/test_unwind_gdb.py uses this and the function too, from a debugger. */
struct inspection {
    struct unwind_registers registers;
    enum unwind_status status;
    struct findings sure;
    struct findings guessed;
} unwind_inspection;

void unwind_inspect(void);

static bool note_frame(struct unwind_frame frame, void *context)
{
    struct inspection *inspection = context;
    struct findings *findings = frame.guessed ? &inspection->guessed : &inspection->sure;

    findings->pcs[findings->count++] = frame.pc;
    return findings->count < COUNT_OF(findings->pcs);
}

/* Scans, then walks, from the registers in unwind_inspection. */
NOINLINE void unwind_inspect(void)
{
    struct inspection *inspection = &unwind_inspection;
    struct unwind_scope scope = unwind_scope_of(&cpus[0]);
    struct unwind unwind;

    inspection->sure.count = inspection->guessed.count = 0;
    unwind_from_registers(&unwind, &scope, &inspection->registers);
    unwind_scan(&unwind, note_frame, inspection);
    inspection->status = unwind_walk(&unwind, note_frame, inspection);
}

static NOINLINE void inspect_broken(struct chain *chain)
{
    volatile uintptr_t *record = __builtin_frame_address(0);
    uintptr_t saved = record[0];
    struct unwind unwind;

    (void)chain;
    unwind_inspection.registers =
        (struct unwind_registers){.sp = (uintptr_t)record, .fp = (uintptr_t)record};
    record[0] = 0;
    unwind_inspect();
    unwind_from_here(&unwind);
    crash_log_backtrace(&unwind);
    record[0] = saved;
}

/* The frames beyond a broken link are among the guesses, in order. */
TEST(unwind_guesses, "unwind.scan")
{
    test_notes_are_details();

    const struct findings *guessed = &unwind_inspection.guessed;
    struct chain chain = {.action = inspect_broken};
    size_t found = 0;

    chain_outer(&chain);
    CHECK_TEXT(unwind_status_text(unwind_inspection.status), unwind_status_text(UNWIND_OFF_STACK));
    for (size_t i = 0; i < guessed->count && found < COUNT_OF(chain.returns); i++)
        found += guessed->pcs[i] == chain.returns[found];
    CHECK_EQ(found, COUNT_OF(chain.returns));
}
