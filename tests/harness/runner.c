#include "tests/harness/runner.h"

#include <inttypes.h>
#include <stdlib.h>

#include "arch/clock.h"
#include "arch/trap.h"
#include "mm/live.h"
#include "tests/harness/attempt.h"
#include "tests/harness/bar_answers.h"
#include "tests/harness/context.h"
#include "tests/harness/cpus.h"
#include "tests/harness/criteria.h"
#include "tests/harness/limits.h"
#include "tests/harness/pci_errors.h"
#include "tests/harness/quiet.h"
#include "tests/harness/recorder.h"
#include "tests/harness/test.h"

#define MAX_SHOWN_ROUNDS 3 /* in which one test of a soak fails */

/* How one case has fared over a soak. */
struct soaked {
    struct ending worst;
    uint64_t rounds, failures, duration_ns;
};

static struct {
    const struct run *run;
    struct ending *endings; /* of the latest round, one for each case */
    struct soaked *soaked;
    struct message stop; /* why the rest of the plan is skipped; empty until it is */
} state;

const char *runner_stop_reason(void)
{
    return attempt_fatal_error();
}

/* The case in progress, or else the next one, fails, so that no reader takes the run for a pass. */
static struct ending cut_short(const char *key)
{
    struct ending ending = {.outcome = OUTCOME_FAIL};

    message_add(&state.stop, "the run was cut short by %s", key);
    log_note("FAIL %s", state.stop.text);
    ending.cause = state.stop;
    return ending;
}

static struct ending run_case(size_t index, const char *name, uint64_t round, enum quietness quiet)
{
    const struct run *run = state.run;

    if (state.stop.text[0])
        return (struct ending){.outcome = OUTCOME_SKIP, .cause = state.stop};
    log_note("RUN %s", name);
    log_flush();
    status_begin_case(index, round);
    if (run->between_tests)
        run->between_tests();
    if (context_poll_stop_key())
        return cut_short(context_stop_key());

    quiet_set(quiet);
    bar_answers_begin_case(&run->plan.cases[index]);
    struct ending ending = attempt_case(run, &run->plan.cases[index], round);
    bar_answers_end_case(&ending);
    quiet_set(QUIET_NEVER);

    if (context_stop_key())
        return cut_short(context_stop_key());
    /* --known never excuses a failure that keeps the other tests from running. */
    if (attempt_fatal_error())
        message_add(&state.stop, "%s", attempt_fatal_error());
    else
        criteria_judge(run, index, state.endings, &ending);
    if (ending.outcome == OUTCOME_FAIL && run->options->stop_on_fail && !state.stop.text[0])
        message_add(&state.stop, "--stop-on-fail ended the run at %s", name);
    status_end_case(&ending);
    return ending;
}

static void record_result(const struct plan_case *item, const char *name,
                          const struct ending *ending)
{
    if (item->known && ending->outcome == OUTCOME_PASS)
        log_note("known: %s passed, though --known names it", name);
    recorder_add((struct record){RECORD_TEST, ending->outcome, .name = name,
                                 .text = ending->cause.text, .value = ending->duration_ns});
}

/* Each case of each round has a result of its own. */
static void run_rounds(void)
{
    const struct plan *plan = &state.run->plan;

    for (uint64_t round = 0; round < state.run->options->repeat; round++) {
        for (size_t i = 0; i < plan->count; i++) {
            struct message name = {0};

            message_add(&name, "%s", plan->cases[i].name);
            if (round > 0)
                message_add(&name, ".round%" PRIu64, round + 1);
            state.endings[i] = run_case(i, name.text, round, QUIET_NEVER);
            record_result(&plan->cases[i], name.text, &state.endings[i]);
        }
    }
}

static unsigned severity(enum outcome outcome)
{
    static const unsigned order[] = {
        [OUTCOME_SKIP] = 0, [OUTCOME_PASS] = 1, [OUTCOME_KNOWN] = 2, [OUTCOME_FAIL] = 3};

    return order[outcome];
}

static void soak_case(size_t index, uint64_t round)
{
    struct soaked *soaked = &state.soaked[index];
    enum quietness quiet = round == 0                            ? QUIET_NEVER
                           : soaked->failures < MAX_SHOWN_ROUNDS ? QUIET_UNTIL_FAILURE
                                                                 : QUIET_ALWAYS;
    struct ending ending = run_case(index, state.run->plan.cases[index].name, round, quiet);
    bool failed = ending.outcome == OUTCOME_FAIL || ending.outcome == OUTCOME_KNOWN;

    soaked->rounds += ending.outcome != OUTCOME_SKIP;
    soaked->failures += failed;
    soaked->duration_ns += ending.duration_ns;
    if (round == 0)
        state.endings[index] = ending;
    else if (severity(ending.outcome) <= severity(soaked->worst.outcome))
        return;
    soaked->worst = ending;
    if (failed)
        message_add(&soaked->worst.cause, " (round %" PRIu64 ", --seed=%" PRIu64 ")", round + 1,
                    state.run->seed + round);
}

/*
 * The first round is always whole. After the deadline, the round goes on only for the tests that
 * judge the others. A test that skipped in the first round is not tried again.
 */
static void soak(void)
{
    const struct plan *plan = &state.run->plan;
    struct deadline end = deadline_in_us(state.run->options->soak_us);
    bool any_ran = true;

    for (uint64_t round = 0; any_ran && !state.stop.text[0]; round++) {
        if (round > 0 && deadline_passed(end))
            break;
        log_note("ROUND %" PRIu64 " seed=%" PRIu64, round + 1, state.run->seed + round);
        any_ran = false;
        for (size_t i = 0; i < plan->count; i++) {
            bool in_time = !deadline_passed(end) || plan->cases[i].test->runs_last;

            if (round == 0 || (in_time && state.endings[i].outcome != OUTCOME_SKIP))
                soak_case(i, round);
            any_ran |= state.endings[i].outcome != OUTCOME_SKIP;
        }
    }
    for (size_t i = 0; i < plan->count; i++) {
        struct soaked *soaked = &state.soaked[i];

        log_note("SOAK %s rounds=%" PRIu64 " failures=%" PRIu64, plan->cases[i].name,
                 soaked->rounds, soaked->failures);
        if (soaked->failures)
            log_note("FAIL %s", soaked->worst.cause.text);
        soaked->worst.duration_ns = soaked->duration_ns;
        record_result(&plan->cases[i], plan->cases[i].name, &soaked->worst);
    }
}

static void activate(void *argument)
{
    const struct run *run = argument;
    struct phys_range culprit;
    enum error error = mm_activate(run->layout, run->format, &culprit);

    if (error != OK)
        cpu_throw(error);
}

void runner_prepare(const struct mm_layout *layout, const struct paging_format *format)
{
    enum error error = cpu_try(activate, &(struct run){.layout = layout, .format = format});

    if (error != OK)
        log_note("still on firmware's page tables: %s", error_text(error));
}

static enum error begin(const struct run *run)
{
    state.run = run;
    state.stop.text[0] = '\0';
    state.endings = calloc(run->plan.count, sizeof(*state.endings));
    state.soaked = calloc(run->plan.count, sizeof(*state.soaked));
    if (!state.endings || !state.soaked)
        return ERR_NO_MEMORY;
    /* The server may have mapped the window since the last run, with another memory type. */
    if (mm_active())
        TRY(mm_release_scratch());
    TRY(bar_answers_begin(run));
    TRY(limits_begin(run->options));
    return pci_errors_prepare(run);
}

void runner_run(const struct run *run)
{
    enum error error = begin(run);

    if (error == OK) {
        context_begin_run(run);
        status_begin(&run->plan, run->options->soak_us, run->show_status);
        attempts_begin();
        cpus_announce_errata();
        pci_errors_announce();
        if (run->options->soak_us)
            soak();
        else
            run_rounds();
        bar_answers_record();
        criteria_record_unchecked(run, state.endings);
        attempts_end(run);
    }
    limits_end();
    bar_answers_end();
    free(state.endings);
    free(state.soaked);
    if (error != OK)
        cpu_throw(error);
}
