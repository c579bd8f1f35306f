/* How a test declares itself. The linker gathers them, so there is no list to edit. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What the operator asked for, as one case of a test sees it. */
struct test_request {
    const struct run_options *options;
    const struct grant *grant; /* of a TEST_PER_GRANT or TEST_PER_CARD case, or NULL */
    size_t grant_count;
    const struct device_grant *devices;
    size_t device_count;
};

/* Whether --device or --bind gave that driver a device. */
bool test_request_has_driver(const struct test_request *request, const char *driver);

enum test_cases {
    TEST_ONCE,
    TEST_PER_FORMAT, /* in each paging format, whose name it gets as a suffix */
    TEST_PER_GRANT,  /* for each --bar, with the suffix .grantN from the second on */
    TEST_PER_DEVICE, /* for each --device that one of `drivers` has, likewise with .deviceN */
    TEST_PER_CARD,   /* as TEST_PER_GRANT, for each --bar of `card` and no other; see card.h */
};

/* One BAR of every device that has this ID. */
struct test_card {
    uint16_t vendor_id;
    uint16_t device_id;
    unsigned bar;
};

struct test {
    void (*run)(void);
    const char *name;
    enum test_cases cases;
    const char *drivers; /* their names, with commas between */
    struct test_card card;
    /* Optional: whether an option needs this case. It then runs whatever is chosen, and may not
     * skip. */
    bool (*is_needed)(const struct test_request *request);
    bool runs_last; /* it judges what the others have found */
};

/* TEST(function, "suite.name") or TEST(function, "suite.name", TEST_PER_FORMAT), then the body. */
#define TEST(function, ...)                                                                    \
    static void function(void);                                                                \
    static const struct test function##_test = {.run = function, .name = __VA_ARGS__};         \
    static const struct test *function##_entry __attribute__((used, section("plumb_tests"))) = \
        &function##_test;                                                                      \
    static void function(void)

extern const struct test *__start_plumb_tests[], *__stop_plumb_tests[];
