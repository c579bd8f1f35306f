/* Whether the write-combining type is in effect on a granted BAR, by the time that stores take. */
#include <inttypes.h>

#include "arch/clock.h"
#include "arch/memory_type.h"
#include "drivers/wc/effect_timing.h"
#include "drivers/wc/trapped.h"
#include "tests/suites/wc/trial.h"

struct work {
    struct effect_scratch scratch;
    struct effect_times times;
    unsigned round;
    struct trapped trapped;
    enum effect effect;
    struct message evidence;
};

static void give_answer(void *argument)
{
    const struct work *work = argument;

    test_answer("effective", effect_name(work->effect), "%s",
                work->evidence.text[0] ? work->evidence.text : "the test ended early");
}

static void scan_pages(struct wc_trial *trial)
{
    struct work *work = trial->context;

    work->trapped = trapped_scan(&trial->window, trial->key, trapped_time_ram(),
                                 deadline_in_us(test_options()->timeout_us / 4), test_progress);
}

static void report_untimed_pages(const struct trapped *trapped)
{
    struct message what = {0};

    message_add(&what, "traps in the rest of BAR %u of " PCI_ADDRESS_FORMAT, test_grant()->bar,
                PCI_ADDRESS_ARGS(test_grant()->function->address));
    if (trapped->timed_pages < trapped->pages)
        test_unchecked(what.text,
                       "wc.effective had time for %" PRIu64 " of %" PRIu64
                       " pages; a longer --timeout covers more",
                       trapped->timed_pages, trapped->pages);
}

static struct window timed_part(const struct wc_trial *trial)
{
    return window_part(&trial->window, 0, min_u64(trial->window.range.bytes, EFFECT_LONG_BYTES));
}

static void prepare(struct wc_trial *trial)
{
    struct work *work = trial->context;
    struct window part = timed_part(trial);

    work->times.tick_ns = clock_ticks_to_ns(1) + 1;
    work->times.uncached_stores_overlap = memory_uncached_stores_overlap;
    effect_time_caches(&work->times, &work->scratch);
    window_draw(&part, trial->key, 0, work->scratch.image, part.range.bytes);
    /* So that the check at the end cannot find old data. */
    window_fill(&part, store_plain->store, ~trial->key, WINDOW_ASCENDING);
}

static void time_round(struct wc_trial *trial)
{
    struct work *work = trial->context;
    struct window part = timed_part(trial);
    bool combines = trial->type == PAGE_WC;

    effect_time_series(&work->times, work->round, combines ? EFFECT_COMBINING : EFFECT_UNCACHED,
                       &part, &work->scratch);
    effect_time_series(&work->times, work->round, combines ? EFFECT_SPLIT : EFFECT_RAM, &part,
                       &work->scratch);
}

static void compare_mappings(struct wc_trial *trial)
{
    struct work *work = trial->context;

    wc_step_here(trial, prepare);
    for (work->round = 0; work->round < EFFECT_ROUNDS; work->round++) {
        /* In a random order, so that nothing periodic favours one of them. */
        bool combining_first = random_below(test_random(), 2);

        wc_map(trial, combining_first ? PAGE_WC : PAGE_DEVICE);
        wc_step_here(trial, time_round);
        wc_map(trial, combining_first ? PAGE_DEVICE : PAGE_WC);
        wc_step_here(trial, time_round);
    }

    /* A time means nothing unless the data arrived. */
    struct window part = timed_part(trial);
    if (part.is_write_only)
        test_unchecked("the data of wc.effective", "the grant is write-only");
    else
        REQUIRE(wc_check(trial, store_plain->name, mismatch_find(&part, trial->key)));
}

static void judge(struct wc_trial *trial)
{
    struct work *work = trial->context;
    struct effect_verdict verdict = effect_judge(&work->times);

    work->effect = verdict.effect;
    work->evidence = verdict.evidence;
    if (verdict.controls_held || test_shows_details()) {
        test_metric("wc.effective.ratio", verdict.gain.median, "x");
        test_metric("wc.effective.ratio.low", verdict.gain.low, "x");
        test_metric("wc.effective.ratio.high", verdict.gain.high, "x");
    }
    if (verdict.effect == EFFECT_NO) {
        message_add(&work->evidence, "; likely cause: ");
        memory_type_suspect(trial->window.range.base, &work->evidence);
    } else if (verdict.no_gain) {
        struct message suspect = {0};

        memory_type_suspect(trial->window.range.base, &suspect);
        test_warn("window", "no-gain",
                  "combining stores are no faster than uncached ones; suspect %s", suspect.text);
    }
}

TEST(wc_effective, "wc.effective", TEST_PER_GRANT)
{
    struct wc_trial *trial = wc_open_for_writes(WC_WHOLE_GRANT);
    struct work *work = test_alloc(sizeof(*work), 0);

    trial->context = work;
    test_defer(give_answer, work);
    wc_require_response(trial, PAGE_WC);
    wc_step_here(trial, scan_pages);
    report_untimed_pages(&work->trapped);
    if (work->trapped.trapped_pages) {
        work->effect = EFFECT_TRAPPED;
        work->evidence = trapped_describe(&work->trapped, test_grant(), cpu_may_be_guest());
    } else {
        test_detail("no trap in %" PRIu64 " pages", work->trapped.timed_pages);
        compare_mappings(trial);
        judge(trial);
    }
    CHECK(work->effect != EFFECT_NO && work->effect != EFFECT_TRAPPED, "%s: %s",
          work->effect == EFFECT_NO ? "the mapping does not combine" : "the BAR is trapped",
          work->evidence.text);
}
