#include "tests/harness/bar_answers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tests/harness/recorder.h"
#include "tests/harness/test.h"

/* Any other test's findings are about the data too. */
static const char *const answering_tests[] = {[BAR_DATA_INTACT] = "wc.patterns",
                                              [BAR_TYPE_IN_EFFECT] = "wc.effective",
                                              [BAR_WRITES_WHOLE] = "wc.counters"};

/* Over tests and rounds, the first answer of the greatest weight stands. */
enum weight {
    UNANSWERED,
    UNKNOWN,
    GOOD,
    DOUBTFUL, /* a test failed before it could tell */
    BAD,
};

struct answer {
    enum weight weight;
    enum bar_answer word;
    struct message evidence;
};

struct bar {
    _Atomic uint64_t intact_bytes;
    atomic_bool has_wrong_data;
    struct message wrong_data;
    struct answer answers[BAR_QUESTION_COUNT];
};

static struct {
    const struct run *run;
    struct bar *bars;
    /* Of the running case; the BAR is NULL if it has none. */
    struct bar *bar;
    const char *test;
} state;

enum error bar_answers_begin(const struct run *run)
{
    state.run = run;
    state.bars = calloc(run->grants.bar_count + 1, sizeof(*state.bars));
    return state.bars ? OK : ERR_NO_MEMORY;
}

void bar_answers_end(void)
{
    free(state.bars);
    state.bars = state.bar = NULL;
}

/* Not for TEST_PER_CARD: a card's registers are no memory, and the wc. tests are not for them. */
static struct bar *bar_of(const struct plan_case *item)
{
    bool has_bar = item->test->cases == TEST_PER_GRANT && item->grant < state.run->grants.bar_count;

    return has_bar ? &state.bars[item->grant] : NULL;
}

void bar_answers_begin_case(const struct plan_case *item)
{
    state.bar = bar_of(item);
    state.test = item->test->name;
}

static enum bar_question running_question(void)
{
    for (enum bar_question each = 0; each < BAR_QUESTION_COUNT; each++) {
        if (strcmp(answering_tests[each], state.test) == 0)
            return each;
    }
    return BAR_DATA_INTACT;
}

static void weigh(struct answer *answer, enum weight weight, enum bar_answer word,
                  const char *evidence)
{
    if (weight <= answer->weight)
        return;
    *answer = (struct answer){.weight = weight, .word = word};
    message_add(&answer->evidence, "%s", evidence);
}

bool bar_answers_offer(const char *answer, const char *evidence)
{
    static const enum weight weights[] = {
        [BAR_UNKNOWN] = UNKNOWN, [BAR_YES] = GOOD, [BAR_NO] = BAD, [BAR_TRAPPED] = BAD};

    if (!state.bar || running_question() == BAR_DATA_INTACT)
        return false;
    for (enum bar_answer each = 0; each < BAR_ANSWER_COUNT; each++) {
        if (strcmp(answer, bar_answer_names[each]) == 0)
            weigh(&state.bar->answers[running_question()], weights[each], each, evidence);
    }
    return true;
}

void bar_answers_end_case(const struct ending *ending)
{
    struct message why = {0};

    if (state.bar && ending->outcome != OUTCOME_PASS) {
        enum bar_question question = running_question();
        bool skipped = ending->outcome == OUTCOME_SKIP;

        message_add(&why, "%s %s: %s", state.test, skipped ? "skipped" : "failed",
                    ending->cause.text);
        weigh(&state.bar->answers[question],
              !skipped && question == BAR_DATA_INTACT ? DOUBTFUL : UNKNOWN, BAR_UNKNOWN, why.text);
    }
    state.bar = NULL;
}

void test_found_data_intact(uint64_t bytes)
{
    uint64_t most = state.bar ? state.bar->intact_bytes : bytes;

    while (bytes > most && !atomic_compare_exchange_weak(&state.bar->intact_bytes, &most, bytes))
        continue;
}

void test_found_wrong_data(const char *diagnosis)
{
    if (state.bar && !atomic_exchange(&state.bar->has_wrong_data, true))
        message_add(&state.bar->wrong_data, "%s: %s", state.test, diagnosis);
}

static void conclude_on_data(struct bar *bar, const struct grant *grant)
{
    struct answer *answer = &bar->answers[BAR_DATA_INTACT];
    struct message evidence = {0};

    message_add(&evidence, "%s of %s read back as written", size_text(bar->intact_bytes).text,
                size_text(grant->range.bytes).text);
    if (bar->has_wrong_data)
        weigh(answer, BAD, BAR_NO, bar->wrong_data.text);
    else if (bar->intact_bytes)
        weigh(answer, GOOD, BAR_YES, evidence.text);
    else if (grant->is_write_only && answer->weight < DOUBTFUL)
        weigh(answer, DOUBTFUL, BAR_UNKNOWN,
              "the grant is write-only: check the pattern at the device");
}

static void record(const struct grant *grant, enum bar_question question,
                   const struct answer *answer)
{
    struct message name = {0}, evidence = answer->evidence;

    message_add(&name, PCI_ADDRESS_FORMAT "/%u@0x%" PRIx64 "+0x%" PRIx64,
                PCI_ADDRESS_ARGS(grant->function->address), grant->bar, grant->offset,
                grant->range.bytes);
    if (answer->weight == UNANSWERED)
        message_add(&evidence, "run %s to learn it", answering_tests[question]);
    recorder_add((struct record){RECORD_BAR_ANSWER, .name = name.text, .text = evidence.text,
                                 .value = BAR_VALUE(question, answer->word)});
}

/* So that the list of what was not checked is whole. */
static void record_open_questions(void)
{
    static const char *const subjects[] = {"data", "memory type", "combining"};
    const struct results *results = recorder_results();
    size_t cursor = 0;

    for (const struct record *each; (each = results_next(results, RECORD_BAR_ANSWER, &cursor));) {
        struct message why = {0};

        message_add(&why, "BAR %s: %s", each->name, each->text);
        if (BAR_ANSWER_OF(each) == BAR_UNKNOWN)
            recorder_add((struct record){RECORD_UNCHECKED, .name = subjects[BAR_QUESTION_OF(each)],
                                         .text = why.text, .value = 1});
    }
}

static bool is_planned(const struct bar *bar)
{
    for (size_t i = 0; i < state.run->plan.count; i++) {
        if (bar_of(&state.run->plan.cases[i]) == bar)
            return true;
    }
    return false;
}

void bar_answers_record(void)
{
    for (size_t i = 0; i < state.run->grants.bar_count && !state.run->options->dry_run; i++) {
        const struct grant *grant = &state.run->grants.bars[i];

        if (!is_planned(&state.bars[i]))
            continue;
        conclude_on_data(&state.bars[i], grant);
        for (enum bar_question each = 0; each < BAR_QUESTION_COUNT; each++)
            record(grant, each, &state.bars[i].answers[each]);
    }
    record_open_questions();
}
