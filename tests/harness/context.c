#include "tests/harness/context.h"

#include <string.h>

#include "arch/clock.h"
#include "arch/trap.h"
#include "mm/frames.h"
#include "mm/live.h"
#include "tests/harness/test.h"

#define PROGRESS_PERIOD_US 5000000
#define KEY_PERIOD_US 100000
#define MAX_DEFERRED 32
#define MAX_ALLOCATIONS 128

struct deferred {
    cpu_function *function;
    void *argument;
};

static struct context {
    const struct run *run;
    const struct plan_case *item;
    uint64_t round;
    struct random random;
    struct deadline next_progress;
    struct deadline next_key;
    struct deferred deferred[MAX_DEFERRED];
    size_t deferred_count;
    struct phys_range allocations[MAX_ALLOCATIONS];
    size_t allocation_count;
} context;

static const char *stop_key;

void context_begin_run(const struct run *run)
{
    context = (struct context){.run = run};
    /* A key from before the run was meant for something else. */
    context_poll_stop_key();
    stop_key = NULL;
}

bool context_poll_stop_key(void)
{
    if (!stop_key && context.run->stop_key)
        stop_key = context.run->stop_key();
    return stop_key != NULL;
}

const char *context_stop_key(void)
{
    return stop_key;
}

void context_begin(const struct run *run, const struct plan_case *item, uint64_t round)
{
    context =
        (struct context){.run = run, .item = item, .round = round, .random = {run->seed + round}};
    context.next_key = deadline_in_us(KEY_PERIOD_US);
    context.next_progress = deadline_in_us(PROGRESS_PERIOD_US);
    /* So a case gets the same numbers whichever others run before it. */
    for (const char *letter = item->name; *letter; letter++)
        context.random.state = random_mix(context.random.state + (uint8_t)*letter);
}

const struct run *context_run(void)
{
    return context.run;
}

static void release_failed(const char *what, enum error error)
{
    test_fail("%s after the test: %s", what, error_text(error));
}

void context_release(void)
{
    while (context.deferred_count) {
        struct deferred deferred = context.deferred[--context.deferred_count];
        enum error error = cpu_try(deferred.function, deferred.argument);

        if (error != OK)
            release_failed("cleaning up", error);
    }

    enum error unmapped = mm_release_scratch();
    if (unmapped != OK) {
        /* Some TLB may still reach the test's frames, so they are never used again. */
        release_failed("unmapping", unmapped);
        return;
    }
    while (context.allocation_count) {
        struct phys_range range = context.allocations[--context.allocation_count];
        enum error error = frames_free(identity_pointer(range.base), range.bytes);

        if (error != OK)
            release_failed("freeing memory", error);
    }
}

void test_progress(uint64_t done, uint64_t total)
{
    if (cpu_self()->index != 0 || !deadline_passed(context.next_key))
        return;
    context.next_key = deadline_in_us(KEY_PERIOD_US);
    if (context_poll_stop_key())
        test_skip("the run was cut short");
    status_progress(done, total);
    if (!deadline_passed(context.next_progress))
        return;
    log_note("PROGRESS %s %u%%", context.item->name,
             done < total ? (unsigned)((double)done / (double)total * 100) : 100);
    log_flush();
    context.next_progress = deadline_in_us(PROGRESS_PERIOD_US);
}

const struct platform *test_platform(void)
{
    return context.run->platform;
}

const struct run_options *test_options(void)
{
    return context.run->options;
}

const struct grant *test_grant(void)
{
    const struct test *test = context.item->test;

    if (context.item->grant < context.run->grants.bar_count)
        return &context.run->grants.bars[context.item->grant];
    if (test->cases == TEST_PER_CARD)
        test_skip("BAR %u of %04x:%04x was not granted with --bar", test->card.bar,
                  test->card.vendor_id, test->card.device_id);
    test_skip("no window was granted with --bar");
}

const struct device_grant *test_device_grant(void)
{
    return context.item->device;
}

uint64_t test_seed(void)
{
    return context.run->seed + context.round;
}

uint64_t test_round(void)
{
    return context.round;
}

bool test_network_wanted(void)
{
    return context.run->network_wanted;
}

struct random *test_random(void)
{
    return &context.random;
}

struct mm_space *test_space(void)
{
    return mm_active();
}

uint64_t test_page_bytes(void)
{
    return paging_page_bytes(mm_active()->format);
}

static _Noreturn void run_out_of(const char *what, uint64_t bytes)
{
    test_fail("no %s left for a request of %s", what, size_text(bytes).text);
    test_abandon();
}

void *test_alloc(uint64_t bytes, uint64_t alignment)
{
    void *frames =
        context.allocation_count < MAX_ALLOCATIONS ? frames_alloc(bytes, alignment) : NULL;

    if (!frames)
        run_out_of("memory is", bytes);
    context.allocations[context.allocation_count++] =
        (struct phys_range){identity_paddr(frames), bytes};
    return memset(frames, 0, bytes);
}

const struct spread *test_spread(void)
{
    return context.run->spread;
}

struct phys_range test_unmapped_ram(void)
{
    return context.run->unmapped_ram;
}

vaddr_t test_reserve(uint64_t bytes, uint64_t alignment)
{
    vaddr_t start;

    if (mm_reserve(bytes, alignment, &start) != OK)
        run_out_of("addresses are", bytes);
    return start;
}

void test_defer(void (*function)(void *argument), void *argument)
{
    if (context.deferred_count == MAX_DEFERRED) {
        function(argument);
        test_fail("the test defers more than %d calls", MAX_DEFERRED);
        test_abandon();
    }
    context.deferred[context.deferred_count++] = (struct deferred){function, argument};
}
