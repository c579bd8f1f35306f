/* What a test is written with. docs/internals/writing-tests.md has an example. */
#pragma once

#include "arch/lib/random.h"
#include "drivers/console/log.h"
#include "drivers/gate/grant.h"
#include "mm/space.h"
#include "tests/harness/registry.h"
#include "tests/harness/run_options.h"

/*
 * A failed check prints where it stands and fails the test, which goes on. Each gives whether it
 * held, and may be made on any CPU. A test that makes no check and does not skip fails.
 */
#define CHECK(condition, ...) test_check(TEST_PLACE, (condition), __VA_ARGS__)
#define CHECK_EQ(actual, expected) test_check_equal(TEST_PLACE, #actual, (actual), (expected))
#define CHECK_TEXT(actual, expected) test_check_text(TEST_PLACE, #actual, (actual), (expected))
#define CHECK_ERROR(call, expected) test_check_error(TEST_PLACE, #call, (call), (expected))
#define CHECK_OK(call) test_check_error(TEST_PLACE, #call, (call), OK)

/* Ends the test unless the check held. On another CPU, it ends that CPU's part. */
#define REQUIRE(check) ((check) ? (void)0 : test_abandon())
#define REQUIRE_OK(call) REQUIRE(test_check_error(TEST_PLACE, #call, (call), OK))

/* Ends the test. A failure before it still counts. */
_Noreturn void test_skip(const char *format, ...) PRINTF_LIKE(1, 2);

/* Ends a test of a dry run, once it has said what it would write. */
_Noreturn void test_end_dry_run(void);

/* Fails the test with a diagnostic, and goes on. */
void test_fail(const char *format, ...) PRINTF_LIKE(1, 2);
bool test_has_failed(void);

/*
 * A long test calls this often, outside its timed regions. On the boot CPU, it notes every few
 * seconds how far the test is, and it ends the test if the operator has pressed Esc or Ctrl-C.
 */
void test_progress(uint64_t done, uint64_t total);

/*
 * Details show how a test went about its work. They are printed only in a run whose tests --run has
 * chosen, so that a default run shows what was found. A finding is a log_note(), or one of the
 * below.
 */
bool test_shows_details(void);
void test_detail(const char *format, ...) PRINTF_LIKE(1, 2);

/* Treats all of the test's notes as details, up to its first failure. For the boot CPU. */
void test_notes_are_details(void);

/* Records a measurement. The log shows it as a METRIC line, with three decimals. */
void test_metric(const char *id, uint64_t thousandths, const char *unit);

/* Records a warning, "WARN SUBJECT KIND: TEXT". The subject and the kind are one word each. */
void test_warn(const char *subject, const char *kind, const char *format, ...) PRINTF_LIKE(3, 4);

/* Records a part of its job that the test had to leave out, for the verdict's "not checked". */
void test_unchecked(const char *what, const char *format, ...) PRINTF_LIKE(2, 3);

/* Whether this run has had that warning, for one that is about the machine and not the test. */
bool test_has_warned(const char *subject, const char *kind);

/* Records what the test concluded about the machine, as in "combining=yes: EVIDENCE". */
void test_answer(const char *question, const char *answer, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* For the verdict on a TEST_PER_GRANT case's BAR: that many bytes read back right, or some wrong.
 */
void test_found_data_intact(uint64_t bytes);
void test_found_wrong_data(const char *diagnosis);

/* The rest is for the boot CPU. What a test takes is given back when it ends, however it ends. */
const struct platform *test_platform(void);
const struct run_options *test_options(void);

/* Returns the grant of a TEST_PER_GRANT or TEST_PER_CARD case. Skips the test if there is none. */
const struct grant *test_grant(void);

/* Returns the grant of a TEST_PER_DEVICE case, or NULL. devices.h takes the device. */
const struct device_grant *test_device_grant(void);

/* For a test that has requests refused on purpose: PCI errors then warn, and do not fail it. */
void test_provoke_pci_errors(void);

/* The --seed that repeats this case, and a generator that follows from it and the case's name. */
uint64_t test_seed(void);
struct random *test_random(void);

/* The round of --repeat or --soak, from 0. */
uint64_t test_round(void);

/* Whether --net was given. */
bool test_network_wanted(void);

/* The live address space, and the size of its smallest page. */
struct mm_space *test_space(void);
uint64_t test_page_bytes(void);

/* Zeroed, identity-mapped frames. Running out ends the test. */
void *test_alloc(uint64_t bytes, uint64_t alignment);

/* One granule of RAM that the identity map leaves out, so that it can be given any type. */
struct phys_range test_unmapped_ram(void);

/* Frames from all over RAM, which any test may overwrite. See mm/check/spread.h. */
const struct spread *test_spread(void);

/* Unused addresses in the live space, with a gap on either side. */
vaddr_t test_reserve(uint64_t bytes, uint64_t alignment);

/* Calls the function after the test, the last one first. The test's stack is gone by then. */
void test_defer(void (*function)(void *argument), void *argument);

/* For the macros above. */
#define TEST_PLACE __FILE__, __LINE__

bool test_check(const char *file, int line, bool held, const char *format, ...) PRINTF_LIKE(4, 5);
bool test_check_equal(const char *file, int line, const char *what, uint64_t actual,
                      uint64_t expected);
bool test_check_text(const char *file, int line, const char *what, const char *actual,
                     const char *expected);
bool test_check_error(const char *file, int line, const char *what, enum error actual,
                      enum error expected);
_Noreturn void test_abandon(void);
