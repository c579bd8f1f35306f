#include "tests/harness/criteria.h"

#include <string.h>

#include "tests/harness/recorder.h"
#include "tests/harness/test.h"

#define MAX_NAMED_TESTS 3

/* What the operator can ask for, and some test must then check. */
enum request {
    REQUEST_WINDOW,
    REQUEST_DEVICE,
    REQUEST_NETWORK,
    REQUEST_TESTS,
    REQUEST_COUNT,
};

static bool uses_window(const struct run *run, const struct plan_case *item)
{
    return plan_case_has_grant(item, run->grants.bar_count);
}

/* Whether both cases serve the same request of that kind. */
static bool both_serve(const struct run *run, enum request request, const struct plan_case *a,
                       const struct plan_case *b)
{
    switch (request) {
    case REQUEST_WINDOW:
        return uses_window(run, a) && uses_window(run, b) && a->grant == b->grant;
    case REQUEST_DEVICE:
        return a->device && a->device == b->device;
    case REQUEST_NETWORK:
        return run->network_wanted && strncmp(a->name, "net.", 4) == 0 &&
               strncmp(b->name, "net.", 4) == 0;
    default:
        return a->chosen && b->chosen;
    }
}

static bool is_bare_skip(const struct ending *ending)
{
    return ending->outcome == OUTCOME_SKIP && !ending->by_dry_run;
}

static bool was_last_chance(const struct run *run, enum request request, size_t index,
                            const struct ending *earlier)
{
    const struct plan_case *cases = run->plan.cases;

    for (size_t i = 0; i < run->plan.count; i++) {
        if (i != index && both_serve(run, request, &cases[index], &cases[i]) &&
            (i > index || !is_bare_skip(&earlier[i])))
            return false;
    }
    return both_serve(run, request, &cases[index], &cases[index]);
}

static void name_request(const struct run *run, enum request request, const struct plan_case *item,
                         struct message *text)
{
    if (request == REQUEST_WINDOW)
        message_add(text, "no test could use BAR %u of " PCI_ADDRESS_FORMAT ", which --bar grants",
                    run->grants.bars[item->grant].bar,
                    PCI_ADDRESS_ARGS(run->grants.bars[item->grant].function->address));
    else if (request == REQUEST_DEVICE)
        message_add(text, "no test could use " PCI_ADDRESS_FORMAT ", which was granted to a driver",
                    PCI_ADDRESS_ARGS(item->device->function->address));
    else if (request == REQUEST_NETWORK)
        message_add(text, "no test could use the network that --net asks for");
    else
        message_add(text, "none of the chosen tests could run");
}

static void judge_skip(const struct run *run, size_t index, const struct ending *earlier,
                       struct ending *ending)
{
    const struct plan_case *item = &run->plan.cases[index];
    struct message cause = {0};

    if (item->required)
        message_add(&cause, "this test is required, but could not run");
    for (enum request each = 0; each < REQUEST_COUNT && !cause.text[0]; each++) {
        if (was_last_chance(run, each, index, earlier))
            name_request(run, each, item, &cause);
    }
    if (!cause.text[0])
        return;
    message_add(&cause, ": %s", ending->cause.text);
    log_note("FAIL %s", cause.text);
    ending->outcome = OUTCOME_FAIL;
    ending->cause = cause;
}

void criteria_judge(const struct run *run, size_t index, const struct ending *earlier,
                    struct ending *ending)
{
    if (ending->outcome == OUTCOME_FAIL && run->plan.cases[index].known)
        ending->outcome = OUTCOME_KNOWN;
    else if (is_bare_skip(ending))
        judge_skip(run, index, earlier, ending);
}

static bool skipped_for(const struct ending *ending, const char *reason)
{
    return ending->outcome == OUTCOME_SKIP && strcmp(ending->cause.text, reason) == 0;
}

/* Whether every case of that one's suite skipped for the reason. */
static bool whole_suite_skipped(const struct plan *plan, const struct ending *endings, size_t index)
{
    const char *name = plan->cases[index].name;
    size_t members = 0;

    for (size_t i = 0; i < plan->count; i++) {
        if (strncmp(plan->cases[i].name, name, strcspn(name, ".") + 1) != 0)
            continue;
        if (!skipped_for(&endings[i], endings[index].cause.text))
            return false;
        members++;
    }
    return members > 1;
}

/* Names the cases that skipped for the same reason as the first, as briefly as it can. */
static struct message name_skipped(const struct plan *plan, const struct ending *endings,
                                   size_t first)
{
    struct message names = {0}, previous = {0};
    size_t count = 0;

    for (size_t i = first; i < plan->count; i++) {
        const char *name = plan->cases[i].name;
        struct message next = {0};

        if (!skipped_for(&endings[i], endings[first].cause.text))
            continue;
        if (whole_suite_skipped(plan, endings, i))
            message_add(&next, "%.*s.*", (int)strcspn(name, "."), name);
        else
            message_add(&next, "%s", name);
        if (strcmp(next.text, previous.text) != 0 && count++ < MAX_NAMED_TESTS)
            message_add(&names, "%s%s", names.text[0] ? ", " : "", next.text);
        previous = next;
    }
    if (count > MAX_NAMED_TESTS)
        message_add(&names, " and %zu more", count - MAX_NAMED_TESTS);
    return names;
}

static void record_unchecked(const char *what, const char *why)
{
    recorder_add((struct record){RECORD_UNCHECKED, .name = what, .text = why});
}

void criteria_record_unchecked(const struct run *run, const struct ending *endings)
{
    const struct plan *plan = &run->plan;
    struct message others = {0};

    for (size_t i = 0; i < plan->count; i++) {
        size_t first = 0;

        while (first < i && !skipped_for(&endings[first], endings[i].cause.text))
            first++;
        if (endings[i].outcome == OUTCOME_SKIP && first == i)
            record_unchecked(name_skipped(plan, endings, i).text, endings[i].cause.text);
    }
    message_add(&others, "%zu other test%s", plan->left_out, plan->left_out == 1 ? "" : "s");
    if (plan->left_out)
        record_unchecked(others.text, "left out by --run or --skip");
}
