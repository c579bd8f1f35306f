#include "boot/output/verdict.h"

#include "boot/output/panel.h"

/* Left free at the bottom, for a prompt. */
#define SPARE_ROWS 4

/* They take at most half of the rows if there is a failure to show. */
static void draw_bar_answers(struct panel *panel, const struct results *results)
{
    static const char *const questions[] = {"data intact", "memory type in effect", "writes whole"};
    static const enum colour inks[] = {[BAR_UNKNOWN] = COLOUR_YELLOW,
                                       [BAR_YES] = COLOUR_GREEN,
                                       [BAR_NO] = COLOUR_RED,
                                       [BAR_TRAPPED] = COLOUR_RED};
    unsigned end_row = panel->end_row;
    size_t cursor = 0;

    if (results->counts[OUTCOME_FAIL] && panel->row < end_row)
        panel->end_row -= (end_row - panel->row) / 2;
    for (const struct record *each; (each = results_next(results, RECORD_BAR_ANSWER, &cursor));) {
        struct message heading = {0}, line = {0};

        message_add(&heading, "BAR %s", each->name);
        if (BAR_QUESTION_OF(each) == BAR_DATA_INTACT)
            panel_detail(panel, heading.text, COLOUR_WHITE);
        message_add(&line, "  %s: %s; %s", questions[BAR_QUESTION_OF(each)],
                    bar_answer_names[BAR_ANSWER_OF(each)], each->text);
        panel_wrap(panel, line.text, inks[BAR_ANSWER_OF(each)]);
    }
    panel->end_row = end_row;
}

static void draw_banner(struct panel *panel, const struct results *results)
{
    static const struct {
        const char *title;
        enum colour paper;
    } banners[] = {
        [VERDICT_RUNNING] = {"Plumb: INCOMPLETE", COLOUR_RED},
        [VERDICT_PASS] = {"Plumb: PASSED", COLOUR_GREEN},
        [VERDICT_FAIL] = {"Plumb: FAILED", COLOUR_RED},
        [VERDICT_USAGE] = {"Plumb: USAGE ERROR", COLOUR_YELLOW},
    };
    /* Green would say that the devices were tested. */
    bool only_dry = results->verdict == VERDICT_PASS && results->dry_run;
    enum colour paper = only_dry ? COLOUR_YELLOW : banners[results->verdict].paper;

    panel_banner(panel, only_dry ? "Plumb: DRY RUN" : banners[results->verdict].title, paper);
    panel_line(panel, results_tally(results).text, COLOUR_WHITE);
}

static void draw_tests(struct panel *panel, const struct results *results, enum outcome outcome,
                       const char *prefix, enum colour ink)
{
    size_t cursor = 0;

    for (const struct record *test; (test = results_next(results, RECORD_TEST, &cursor));) {
        struct message heading = {0};

        message_add(&heading, "%s%s", prefix, test->name);
        if (test->outcome == outcome)
            panel_failure(panel, heading.text, test->text, ink);
    }
}

static void draw_records(struct panel *panel, const struct results *results, enum record_kind kind,
                         const char *prefix, enum colour ink)
{
    size_t cursor = 0;

    for (const struct record *record; (record = results_next(results, kind, &cursor));) {
        struct message line = {0};

        message_add(&line, "%s%s: %s", prefix, record->name, record->text);
        /* The rest is among the failures, or in a BAR's answers. */
        if (kind == RECORD_ANSWER ? record->value : !record->value)
            panel_wrap(panel, line.text, ink);
    }
}

enum error verdict_draw(struct screen *screen, unsigned first_row,
                        const struct verdict_panel *content)
{
    struct panel panel = {screen, first_row, .end_row = screen->rows - SPARE_ROWS - 3};
    const struct results *results = content->results;
    struct message rest = {0};

    draw_banner(&panel, results);
    draw_records(&panel, results, RECORD_USAGE_ERROR, "plumb", COLOUR_YELLOW);
    draw_bar_answers(&panel, results);
    draw_tests(&panel, results, OUTCOME_FAIL, "", COLOUR_RED);
    draw_records(&panel, results, RECORD_ANSWER, "", COLOUR_GREEN);
    draw_records(&panel, results, RECORD_UNCHECKED, "not checked: ", COLOUR_WHITE);
    draw_records(&panel, results, RECORD_WARNING, "WARN ", COLOUR_YELLOW);
    draw_tests(&panel, results, OUTCOME_KNOWN, "known: ", COLOUR_YELLOW);
    if (panel.row < panel.end_row)
        panel_line(&panel, "", COLOUR_GREY);
    for (size_t i = 0; i < VERDICT_DETAILS; i++) {
        if (content->details[i][0])
            panel_detail(&panel, content->details[i], COLOUR_GREY);
    }
    if (panel.left_out)
        message_add(&rest, "%u more lines are in the log", panel.left_out);
    panel_line(&panel, rest.text, COLOUR_GREY);
    panel_line(&panel, content->footer, COLOUR_WHITE);
    panel_line(&panel, "", COLOUR_WHITE);
    screen->next_row = (panel.row + 1) % screen->rows;
    return panel.error;
}
