/* How a soak stands, as data for the screen. For the boot CPU. */
#pragma once

#include "tests/harness/outcome.h"
#include "tests/harness/plan.h"

#define STATUS_GROUPS 18
#define STATUS_FAILURES 8

struct status {
    uint64_t elapsed_us, planned_us;
    uint64_t round; /* from 1 */

    const char *test;
    size_t test_number, test_count;
    int percent; /* of that test, or -1 if it does not say */

    /* Over all rounds, by the first part of the tests' names. The last takes any further ones. */
    struct status_group {
        char name[12];
        uint64_t counts[OUTCOME_COUNT];
    } groups[STATUS_GROUPS];
    size_t group_count;

    /* The first tests to fail, each with its first cause. */
    struct status_failure {
        const char *test;
        uint64_t round, count;
        struct message cause;
    } failures[STATUS_FAILURES];
    size_t failure_count;
    uint64_t failed; /* in all */
};

/* The viewer may be NULL. */
void status_begin(const struct plan *plan, uint64_t planned_us,
                  void (*viewer)(const struct status *status));

/* The first two show the status. The round counts from 0. */
void status_begin_case(size_t index, uint64_t round);
void status_progress(uint64_t done, uint64_t total);
void status_end_case(const struct ending *ending);
