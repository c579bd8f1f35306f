/*
 * Runs made-up tests through the runner, on harness_machine.h. A run changes the harness for good,
 * as it would a boot, so each has a process of its own. The log tells what happened.
 */
#pragma once

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mm/frames.h"
#include "tests/harness/recorder.h"
#include "tests/harness/runner.h"
#include "tests/harness/test.h"
#include "tests/host/drivers/pci/pci_board.h"
#include "tests/host/harness/harness_machine.h"

#define RUN_LOG_BYTES (64 * KIB)
#define RUN_ARENA_BYTES (16 * MIB)
#define RUN_MAX_CASES 8
#define RUN_TIMEOUT_US 100000000
#define FOREVER_US (10 * (uint64_t)RUN_TIMEOUT_US)

typedef void test_body(void);

/* For a test to set before RUN(). */
static struct run_options options;
static struct run run;
static struct plan_case cases[RUN_MAX_CASES];
static struct test tests[RUN_MAX_CASES];
static struct phys_range ram;
static struct mm_layout layout = {.ram = &ram, .ram_count = 1};
static struct results results;

static char *run_log;

static inline int run_reset(void **state)
{
    memset(&machine, 0, sizeof(machine));
    options = (struct run_options){.repeat = 1, .timeout_us = RUN_TIMEOUT_US};
    ram = (struct phys_range){paddr(2 * MIB), 2 * MIB};
    run = (struct run){.options = &options,
                       .platform = &board,
                       .layout = &layout,
                       .format = paging_formats[0],
                       .plan.cases = cases};
    for (size_t i = 0; i < RUN_MAX_CASES; i++) {
        cases[i] = (struct plan_case){.name = {(char)('a' + i)}, .format = run.format};
        tests[i] = (struct test){.name = cases[i].name};
    }
    return board_clear(state);
}

static inline _Noreturn void run_in_child(test_body *const *bodies, size_t count)
{
    static _Alignas(FRAME_BYTES) char arena[RUN_ARENA_BYTES];

    /* Otherwise a failed assertion would go on to the next case in this process too. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    expect_fresh_log();
    log_init(run_log, RUN_LOG_BYTES - 1);
    frames_init((struct phys_range){identity_paddr(arena), sizeof(arena)});
    machine_start();
    for (size_t i = 0; i < count; i++) {
        tests[i].run = bodies[i];
        cases[i].test = &tests[i];
    }
    run.plan.count = count;
    run.seed = options.seed;
    runner_prepare(run.layout, run.format);
    recorder_begin(&results, count * options.repeat);
    results.has_known = options.known.count > 0;
    runner_run(&run);
    recorder_end();
    EVENT("stop reason: %s", runner_stop_reason() ? runner_stop_reason() : "none");
    exit(EXIT_SUCCESS);
}

static inline void run_bodies(test_body *const *bodies, size_t count)
{
    int status;

    if (!run_log)
        run_log =
            mmap(NULL, RUN_LOG_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(run_log != MAP_FAILED && fflush(NULL) == 0);

    pid_t child = fork();
    if (child == 0)
        run_in_child(bodies, count);
    assert_int_equal(waitpid(child, &status, 0), child);
    if (status != 0)
        fail_msg("the run ended with status 0x%x after \"%s\"", status, run_log);
}

static inline void expect_parts(const char *const *parts, size_t count)
{
    const char *rest = run_log;

    for (size_t i = 0; i < count; i++) {
        rest = strstr(rest, parts[i]);
        if (!rest)
            fail_msg("expected \"%s\" as part %zu of \"%s\"", parts[i], i, run_log);
        rest += strlen(parts[i]) - (strchr(parts[i], '\0')[-1] == '\n');
    }
}

static inline size_t times_logged(const char *text)
{
    size_t count = 0;

    for (const char *at = run_log; (at = strstr(at, text)); at++)
        count++;
    return count;
}

#define LIST_OF(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)

/* The cases are named a, b, c and so on. */
#define RUN(...) run_bodies(LIST_OF(test_body *, __VA_ARGS__))

/* The log has these parts, in this order. */
#define EXPECT(...) expect_parts(LIST_OF(const char *, __VA_ARGS__))
#define EXPECT_NO(text) assert_int_equal(times_logged(text), 0)

static inline void passes(void)
{
    CHECK(true, "it holds");
}

/* For test_defer(). */
static inline void say(void *text)
{
    EVENT("%s", (const char *)text);
}
