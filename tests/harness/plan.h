/* Which cases run, and in what order. Pure. */
#pragma once

#include "arch/lib/error.h"
#include "arch/lib/message.h"
#include "arch/paging.h"
#include "drivers/gate/grant.h"
#include "tests/harness/registry.h"
#include "tests/harness/run_options.h"

#define PLAN_NAME_BYTES 64

struct plan_case {
    char name[PLAN_NAME_BYTES];
    const struct test *test;
    const struct paging_format *format;
    size_t grant; /* an index; past the last if there is none for this case */
    const struct device_grant *device;
    size_t rank;   /* its place in the order */
    bool chosen;   /* by --run, or by default; otherwise another option brought it in */
    bool required; /* a skip is a failure */
    bool known;    /* a failure is not the run's */
};

struct plan {
    struct plan_case *cases; /* one round's, from malloc */
    size_t count;
    size_t left_out; /* of the cases that run by default */
};

struct plan_request {
    const struct test *const *tests;
    size_t test_count;
    const struct paging_format *const *formats; /* the first is the run's own */
    size_t format_count;
    const struct grant *grants;
    size_t grant_count;
    const struct device_grant *devices;
    size_t device_count;
    const struct run_options *options;
    bool for_listing; /* without --run, the tests that run only on request are in too */
};

/*
 * Cases come in the order of the --run patterns, then of their names; those that other options
 * bring in follow. A pattern matches a case by its full name, or by two or more of that name's
 * first parts. ERR_INVALID is a usage error; ERR_EXISTS and ERR_TOO_LARGE mean a test with a bad
 * name. `problem` describes any error, and the plan is then empty.
 */
MUST_CHECK enum error plan_build(struct plan *plan, const struct plan_request *request,
                                 struct message *problem);
void plan_free(struct plan *plan);

/* Whether the case is for one of the --bar grants. */
bool plan_case_has_grant(const struct plan_case *item, size_t grant_count);
