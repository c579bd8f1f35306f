/* The whole of a grant as memory: its address lines, data lines and cells, and odd accesses. */
#include "drivers/wc/patterns.h"

#include <inttypes.h>

#include "arch/clock.h"
#include "arch/memory_type.h"
#include "arch/trap.h"
#include "drivers/wc/march.h"
#include "drivers/wc/unaligned.h"
#include "tests/suites/wc/trial.h"

#define MAX_RESUMED_GRANTS 16

/* Of the timeout, for each mapping's short patterns. The last run of rewrites may double it. */
#define SHORT_PATTERN_PARTS 6

struct work {
    struct examination exam;
    const char *sequence_name;
    uint64_t page; /* for the short patterns */
    struct deadline deadline;
    uint64_t lines;
    uint64_t start_ticks;
    struct march *march;
};

/* A later round goes on where the last one ran out of time. */
static struct march *resume_march(void)
{
    static struct {
        const struct grant *grant;
        struct march march;
    } marches[MAX_RESUMED_GRANTS];
    size_t i = 0;

    while (i + 1 < COUNT_OF(marches) && marches[i].grant && marches[i].grant != test_grant())
        i++;
    if (test_round() == 0 || marches[i].grant != test_grant())
        marches[i].march = (struct march){.seed = random_next(test_random())};
    marches[i].grant = test_grant();
    marches[i].march.progress = test_progress;
    return &marches[i].march;
}

/* The first fault ends the test, so that nothing more goes to a window that rejects writes. */
static void require(const struct wc_trial *trial, bool intact)
{
    const struct work *work = trial->context;

    REQUIRE(wc_check_data(trial, work->sequence_name, intact ? "" : work->exam.fault.text));
}

static void use_sequence(struct work *work, const struct store_sequence *sequence)
{
    work->exam.store = sequence->store;
    work->sequence_name = sequence->name;
}

static void check_data_lines(struct wc_trial *trial)
{
    struct work *work = trial->context;

    use_sequence(work, trial->sequence);
    require(trial, patterns_data_lines(&work->exam, work->page, work->deadline));
}

/* With --wc-sequences, the other patterns use the last one that it names. */
static void check_lines(struct wc_trial *trial)
{
    struct work *work = trial->context;

    work->deadline = deadline_in_us(test_options()->timeout_us / SHORT_PATTERN_PARTS);
    wc_step_through_sequences(trial, check_data_lines);
    REQUIRE(!test_has_failed());
    if (!test_options()->wc_sequences)
        use_sequence(work, store_block_sequence());
    require(trial, patterns_address_lines(&work->exam, &work->lines));
    require(trial, patterns_rewrites(&work->exam, work->page, work->deadline));
}

static void check_every_word(struct wc_trial *trial)
{
    struct work *work = trial->context;
    uint64_t budget_us = test_options()->timeout_us / 4 * 3;
    uint64_t spent_us = clock_ticks_to_ns(clock_ticks() - work->start_ticks) / 1000;

    work->march->budget_us = budget_us - min_u64(spent_us, budget_us);
    require(trial, march_run(work->march, &work->exam));
}

static void report_coverage(const struct wc_trial *trial)
{
    const struct work *work = trial->context;
    uint64_t covered = work->march->covered_bytes, bytes = trial->window.range.bytes;
    struct message what = {0};

    log_note(
        "address bits 0x%" PRIx64 " work; every word of %s is intact, after bursts of up to %s",
        work->lines, size_text(covered).text, size_text(work->march->longest_burst_bytes).text);
    test_found_data_intact(covered);
    test_metric("wc.patterns.covered", covered / KIB * 100000 / (bytes / KIB), "percent");
    if (work->exam.cut_short)
        test_unchecked("some data patterns and long runs of writes",
                       "wc.patterns had no time for them; a longer --timeout covers more");
    if (covered == bytes)
        return;
    message_add(&what, "the rest of BAR %u of " PCI_ADDRESS_FORMAT, test_grant()->bar,
                PCI_ADDRESS_ARGS(test_grant()->function->address));
    test_unchecked(what.text, "wc.patterns had time for %s of %s; %s", size_text(covered).text,
                   size_text(bytes).text,
                   test_options()->soak_us ? "each later round goes on from there"
                                           : "a longer --timeout covers more");
}

TEST(wc_patterns, "wc.patterns", TEST_PER_GRANT)
{
    struct wc_trial *trial = wc_open(WC_WHOLE_GRANT);
    struct work *work = test_alloc(sizeof(*work), 0);
    uint64_t pages = trial->window.range.bytes / PATTERN_PAGE_BYTES;

    *work = (struct work){.exam = {&trial->window, .key = trial->key},
                          .page = random_below(test_random(), pages) * PATTERN_PAGE_BYTES,
                          .start_ticks = clock_ticks(),
                          .march = resume_march()};
    trial->context = work;
    wc_require_response(trial, PAGE_DEVICE);
    wc_each_mapping(trial, check_lines);
    wc_step_here(trial, check_every_word);
    report_coverage(trial);
}

struct attempt {
    const struct wc_trial *trial;
    const struct unaligned_form *form;
    struct message fault;
};

static void attempt_form(void *argument)
{
    struct attempt *attempt = argument;

    attempt->fault = unaligned_check(&attempt->trial->window, attempt->form, attempt->trial->key);
}

static void check_unaligned(struct wc_trial *trial)
{
    struct unaligned_form forms[UNALIGNED_MAX_FORMS];
    size_t count = unaligned_forms(trial->type, forms);

    for (const struct unaligned_form *form = forms; form < forms + count; form++) {
        bool may_trap = !form->is_emulable && cpu_may_be_guest();
        struct attempt attempt = {.trial = trial, .form = form};
        struct fault fault;
        struct message access = {0};

        message_add(&access, "%s, %s", form->name, wc_mapping_name(trial));
        if (may_trap)
            wc_announce(access.text);
        if (cpu_probe(attempt_form, &attempt, &fault) == OK)
            wc_check_data(trial, form->name, attempt.fault.text);
        else
            wc_judge_trap(trial, form->name, &fault, may_trap);
    }
}

TEST(wc_unaligned, "wc.unaligned", TEST_PER_GRANT)
{
    /* Two pages, so that accesses cross from one to the other. */
    struct wc_trial *trial = wc_open(2 * test_page_bytes());

    wc_require_response(trial, PAGE_DEVICE);
    wc_each_mapping(trial, check_unaligned);
    wc_close(trial);
}
