#include "tests/harness/plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/lib/glob.h"
#include "arch/lib/sort.h"

#define NO_RANK SIZE_MAX
#define LAST_RANK (SIZE_MAX - 1)

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* What a --run pattern must start with to choose this case. */
static const char *required_prefix(const struct plan_case *item)
{
    static const char *const on_request[] = {"selftest.", "bench.", "machine.", "metrics."};

    for (size_t i = 0; i < COUNT_OF(on_request); i++) {
        if (starts_with(item->name, on_request[i]))
            return on_request[i];
    }
    return "";
}

static bool matches(const char *pattern, const struct plan_case *item)
{
    char name[PLAN_NAME_BYTES];

    memcpy(name, item->name, sizeof(name));
    while (!glob_matches(pattern, name)) {
        char *last_dot = strrchr(name, '.');

        if (last_dot == strchr(name, '.'))
            return false;
        *last_dot = '\0';
    }
    return true;
}

static bool chooses(const char *pattern, const struct plan_case *item)
{
    return starts_with(pattern, required_prefix(item)) && matches(pattern, item);
}

static bool lists(const char *names, const char *name)
{
    for (size_t length; *names; names += length + (names[length] == ',')) {
        length = strcspn(names, ",");
        if (length == strlen(name) && starts_with(names, name))
            return true;
    }
    return false;
}

/* Returns the Nth of the granted devices that the test can use, or NULL. */
static const struct device_grant *device_for(const struct plan_request *request,
                                             const struct test *test, size_t index)
{
    for (size_t i = 0; i < request->device_count; i++) {
        if (lists(test->drivers, request->devices[i].driver->name) && index-- == 0)
            return &request->devices[i];
    }
    return NULL;
}

/* Returns the index of the Nth grant that is of the test's card, or else the number of grants. */
static size_t grant_for(const struct plan_request *request, const struct test *test, size_t index)
{
    for (size_t i = 0; i < request->grant_count; i++) {
        const struct grant *grant = &request->grants[i];

        if (grant->function->vendor_id == test->card.vendor_id &&
            grant->function->device_id == test->card.device_id && grant->bar == test->card.bar &&
            index-- == 0)
            return i;
    }
    return request->grant_count;
}

static size_t case_count(const struct plan_request *request, const struct test *test)
{
    size_t count = 1;

    if (test->cases == TEST_PER_DEVICE) {
        while (device_for(request, test, count))
            count++;
        return count;
    }
    if (test->cases == TEST_PER_CARD) {
        while (grant_for(request, test, count) < request->grant_count)
            count++;
        return count;
    }
    if (test->cases == TEST_PER_FORMAT)
        return request->format_count;
    return test->cases == TEST_PER_GRANT ? max_u64(request->grant_count, 1) : 1;
}

static enum error add_case(struct plan *plan, const struct plan_request *request,
                           const struct test *test, size_t index)
{
    struct plan_case *item = &plan->cases[plan->count++];
    int length;

    *item = (struct plan_case){.test = test, .format = request->formats[0]};
    if (test->cases == TEST_PER_DEVICE)
        item->device = device_for(request, test, index);
    if (test->cases == TEST_PER_GRANT)
        item->grant = index;
    if (test->cases == TEST_PER_CARD)
        item->grant = grant_for(request, test, index);
    if (test->cases == TEST_PER_FORMAT) {
        item->format = request->formats[index];
        length = snprintf(item->name, PLAN_NAME_BYTES, "%s.%s", test->name, item->format->name);
    } else if (index > 0) {
        length =
            snprintf(item->name, PLAN_NAME_BYTES, "%s.%s%zu", test->name,
                     item->device ? "device" : "grant", (item->device ? index : item->grant) + 1);
    } else {
        length = snprintf(item->name, PLAN_NAME_BYTES, "%s", test->name);
    }
    return length < PLAN_NAME_BYTES ? OK : ERR_TOO_LARGE;
}

static int compare_cases(const void *left, const void *right)
{
    const struct plan_case *a = left;
    const struct plan_case *b = right;

    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return strcmp(a->name, b->name);
}

static enum error add_all(struct plan *plan, const struct plan_request *request,
                          struct message *problem)
{
    size_t total = 0;

    for (size_t i = 0; i < request->test_count; i++)
        total += case_count(request, request->tests[i]);
    plan->cases = calloc(total + 1, sizeof(*plan->cases));
    if (!plan->cases) {
        message_add(problem, "there is no room for the plan");
        return ERR_NO_MEMORY;
    }
    for (size_t i = 0; i < request->test_count; i++) {
        for (size_t j = 0; j < case_count(request, request->tests[i]); j++) {
            if (add_case(plan, request, request->tests[i], j) != OK) {
                message_add(problem, "the name of test %s is too long", request->tests[i]->name);
                return ERR_TOO_LARGE;
            }
        }
    }
    sort(plan->cases, plan->count, sizeof(*plan->cases), compare_cases);
    for (size_t i = 1; i < plan->count; i++) {
        if (strcmp(plan->cases[i - 1].name, plan->cases[i].name) == 0) {
            message_add(problem, "two tests are named %s", plan->cases[i].name);
            return ERR_EXISTS;
        }
    }
    return OK;
}

/* With `to_run`, the pattern must match a case that it may also choose. */
static enum error check_pattern(const struct plan *plan, const char *option, const char *pattern,
                                bool to_run, struct message *problem)
{
    const char *prefix = NULL;

    for (size_t i = 0; i < plan->count; i++) {
        if (!matches(pattern, &plan->cases[i]))
            continue;
        if (!to_run || chooses(pattern, &plan->cases[i]))
            return OK;
        prefix = required_prefix(&plan->cases[i]);
    }
    message_start(problem, option, pattern);
    if (prefix)
        message_add(problem, "%s* runs only when a pattern starts with \"%s\"", prefix, prefix);
    else
        message_add(problem, "matches no test; --list names them");
    return ERR_INVALID;
}

static enum error check_patterns(const struct plan *plan, const char *option,
                                 struct pattern_list list, bool to_run, struct message *problem)
{
    for (size_t i = 0; i < list.count; i++)
        TRY(check_pattern(plan, option, list.patterns[i], to_run, problem));
    return OK;
}

/* Returns the index of the first pattern that fits the case, or NO_RANK. */
static size_t find(struct pattern_list list, const struct plan_case *item,
                   bool (*fits)(const char *pattern, const struct plan_case *item))
{
    for (size_t i = 0; i < list.count; i++) {
        if (fits(list.patterns[i], item))
            return i;
    }
    return NO_RANK;
}

bool test_request_has_driver(const struct test_request *request, const char *driver)
{
    for (size_t i = 0; i < request->device_count; i++) {
        if (strcmp(request->devices[i].driver->name, driver) == 0)
            return true;
    }
    return false;
}

bool plan_case_has_grant(const struct plan_case *item, size_t grant_count)
{
    return (item->test->cases == TEST_PER_GRANT || item->test->cases == TEST_PER_CARD) &&
           item->grant < grant_count;
}

static bool is_needed(const struct plan_case *item, const struct plan_request *request)
{
    if (!item->test->is_needed)
        return false;

    bool has_grant = plan_case_has_grant(item, request->grant_count);
    return item->test->is_needed(
        &(struct test_request){request->options, has_grant ? &request->grants[item->grant] : NULL,
                               request->grant_count, request->devices, request->device_count});
}

/* Decides whether the case runs, when, and how its outcome counts. */
static void place(struct plan_case *item, const struct plan_request *request)
{
    const struct run_options *options = request->options;
    bool skipped = find(options->skip, item, matches) != NO_RANK;
    bool by_default = !options->run.count && (request->for_listing || chooses("*", item));

    item->rank = skipped ? NO_RANK : by_default ? 0 : find(options->run, item, chooses);
    item->chosen = item->rank != NO_RANK;
    item->known = find(options->known, item, matches) != NO_RANK;
    item->required =
        (!skipped && find(options->require, item, chooses) != NO_RANK) || is_needed(item, request);
    if (item->required && !item->chosen)
        item->rank = options->run.count + 1;
    if (item->test->runs_last && item->rank != NO_RANK)
        item->rank = LAST_RANK;
}

static enum error choose(struct plan *plan, const struct plan_request *request,
                         struct message *problem)
{
    const struct run_options *options = request->options;
    size_t kept = 0;

    TRY(check_patterns(plan, "--run=", options->run, true, problem));
    TRY(check_patterns(plan, "--skip=", options->skip, false, problem));
    TRY(check_patterns(plan, "--require=", options->require, true, problem));
    TRY(check_patterns(plan, "--known=", options->known, false, problem));
    for (size_t i = 0; i < plan->count; i++) {
        place(&plan->cases[i], request);
        if (plan->cases[i].rank != NO_RANK)
            plan->cases[kept++] = plan->cases[i];
        else
            plan->left_out += chooses("*", &plan->cases[i]);
    }
    plan->count = kept;
    sort(plan->cases, plan->count, sizeof(*plan->cases), compare_cases);

    if (kept == 0) {
        message_add(problem, "--skip: leaves no test to run");
        return ERR_INVALID;
    }
    for (size_t i = 0; i < options->require.count; i++) {
        if (check_pattern(plan, "--require=", options->require.patterns[i], true, problem) != OK) {
            message_start(problem, "--require=", options->require.patterns[i]);
            message_add(problem, "--skip leaves out every test that it matches");
            return ERR_INVALID;
        }
    }
    if (options->repeat > UINT32_MAX / kept) {
        message_add(problem, "--repeat: makes more results than a plan can count");
        return ERR_INVALID;
    }
    return OK;
}

enum error plan_build(struct plan *plan, const struct plan_request *request,
                      struct message *problem)
{
    *plan = (struct plan){0};

    enum error error = add_all(plan, request, problem);
    if (error == OK)
        error = choose(plan, request, problem);
    if (error != OK)
        plan_free(plan);
    return error;
}

void plan_free(struct plan *plan)
{
    free(plan->cases);
    *plan = (struct plan){0};
}
