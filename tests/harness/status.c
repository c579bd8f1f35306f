#include "tests/harness/status.h"

#include <stdio.h>
#include <string.h>

#include "arch/clock.h"

static struct state {
    const struct plan *plan;
    void (*viewer)(const struct status *status);
    uint64_t start_ticks;
    struct status status;
} state;

static struct status_group *group_of(const char *test)
{
    struct status *status = &state.status;
    struct status_group *group = status->groups;
    char name[sizeof(group->name)];

    snprintf(name, sizeof(name), "%.*s", (int)strcspn(test, "."), test);
    while (group < status->groups + status->group_count && strcmp(group->name, name) != 0)
        group++;
    if (group == status->groups + STATUS_GROUPS)
        return memcpy(group - 1, "others", sizeof("others"));
    if (group == status->groups + status->group_count)
        memcpy(status->groups[status->group_count++].name, name, sizeof(name));
    return group;
}

void status_begin(const struct plan *plan, uint64_t planned_us,
                  void (*viewer)(const struct status *status))
{
    state = (struct state){plan, viewer, clock_ticks(),
                           .status = {.planned_us = planned_us, .test_count = plan->count}};
    for (size_t i = 0; i < plan->count; i++)
        group_of(plan->cases[i].name);
}

static void show(int percent)
{
    state.status.elapsed_us = clock_ticks_to_ns(clock_ticks() - state.start_ticks) / 1000;
    state.status.percent = percent;
    if (state.viewer)
        state.viewer(&state.status);
}

void status_begin_case(size_t index, uint64_t round)
{
    state.status.round = round + 1;
    state.status.test = state.plan->cases[index].name;
    state.status.test_number = index + 1;
    show(-1);
}

void status_progress(uint64_t done, uint64_t total)
{
    show(done < total ? (int)((double)done / (double)total * 100) : 100);
}

void status_end_case(const struct ending *ending)
{
    struct status *status = &state.status;
    struct status_failure *failure = status->failures;

    group_of(status->test)->counts[ending->outcome]++;
    if (ending->outcome != OUTCOME_FAIL)
        return;
    status->failed++;
    while (failure < status->failures + status->failure_count && failure->test != status->test)
        failure++;
    if (failure == status->failures + STATUS_FAILURES)
        return;
    if (failure == status->failures + status->failure_count)
        status->failures[status->failure_count++] =
            (struct status_failure){status->test, status->round, 0, ending->cause};
    failure->count++;
}
