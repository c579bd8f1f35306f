#include "boot/output/verdict.h"

#include <string.h>

#include "arch/lib/message.h"

#define BANNER_SIZE 3
/* Left free at the bottom, for the log's last lines and a prompt. */
#define SPARE_ROWS 4
#define MARGIN 3
#define WRAP_INDENT 4

struct panel {
    struct screen *screen;
    unsigned row;
    unsigned end_row; /* of the details */
    unsigned left_out;
    enum error error;
};

static void draw(struct panel *panel, const char *text, struct screen_style style)
{
    struct message line = {0};

    message_add(&line, "%*s%s", style.size > 1 ? 1 : MARGIN, "", text);
    if (panel->error == OK)
        panel->error = screen_draw(panel->screen, panel->row, line.text, strlen(line.text), style);
    panel->row += style.size;
}

static void draw_plain(struct panel *panel, const char *text, enum colour ink)
{
    draw(panel, text, (struct screen_style){ink, COLOUR_SLATE, 1});
}

static void draw_detail(struct panel *panel, const char *text, enum colour ink)
{
    if (panel->row < panel->end_row)
        draw_plain(panel, text, ink);
    else
        panel->left_out++;
}

/* Breaks the text at spaces, and indents the rows after the first. */
static void draw_wrapped(struct panel *panel, const char *text, enum colour ink)
{
    for (int indent = 0; *text; indent = WRAP_INDENT) {
        size_t room = panel->screen->columns - MARGIN - indent, length = strnlen(text, room);
        struct message line = {0};

        for (size_t end = length; text[length] && end > room / 2; end--) {
            if (text[end] == ' ') {
                length = end;
                break;
            }
        }
        message_add(&line, "%*s%.*s", indent, "", (int)length, text);
        draw_detail(panel, line.text, ink);
        text += length + (text[length] == ' ');
    }
}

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
            draw_detail(panel, heading.text, COLOUR_WHITE);
        message_add(&line, "  %s: %s; %s", questions[BAR_QUESTION_OF(each)],
                    bar_answer_names[BAR_ANSWER_OF(each)], each->text);
        draw_wrapped(panel, line.text, inks[BAR_ANSWER_OF(each)]);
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

    draw(panel, only_dry ? "Plumb: DRY RUN" : banners[results->verdict].title,
         (struct screen_style){COLOUR_BLACK, paper, BANNER_SIZE});
    draw_plain(panel, "", COLOUR_WHITE);
    draw_plain(panel, results_tally(results).text, COLOUR_WHITE);
}

/* Of the tests only the failures are shown, and of the answers only a yes. */
static bool is_shown(const struct record *record)
{
    if (record->kind == RECORD_TEST)
        return record->outcome == OUTCOME_FAIL;
    return record->kind != RECORD_ANSWER || record->value;
}

static void draw_records(struct panel *panel, const struct results *results, enum record_kind kind,
                         const char *prefix, enum colour ink)
{
    size_t cursor = 0;

    for (const struct record *record; (record = results_next(results, kind, &cursor));) {
        struct message line = {0};

        if (!is_shown(record))
            continue;
        message_add(&line, "%s%s%s%s", prefix, record->name, record->text[0] ? ": " : "",
                    record->text);
        (kind == RECORD_TEST || kind == RECORD_USAGE_ERROR ? draw_wrapped
                                                           : draw_detail)(panel, line.text, ink);
    }
}

static void draw_known_failures(struct panel *panel, const struct results *results)
{
    size_t cursor = 0;

    for (const struct record *test; (test = results_next(results, RECORD_TEST, &cursor));) {
        struct message line = {0};

        message_add(&line, "known: %s: %s", test->name, test->text);
        if (test->outcome == OUTCOME_KNOWN)
            draw_detail(panel, line.text, COLOUR_YELLOW);
    }
}

enum error verdict_draw(struct screen *screen, unsigned first_row,
                        const struct verdict_panel *content)
{
    struct panel panel = {screen, first_row, screen->rows - SPARE_ROWS - 3, 0, OK};
    const struct results *results = content->results;
    struct message rest = {0};

    draw_banner(&panel, results);
    draw_records(&panel, results, RECORD_USAGE_ERROR, "plumb", COLOUR_YELLOW);
    draw_bar_answers(&panel, results);
    draw_records(&panel, results, RECORD_TEST, "", COLOUR_RED);
    draw_records(&panel, results, RECORD_ANSWER, "", COLOUR_GREEN);
    draw_records(&panel, results, RECORD_UNCHECKED, "not checked: ", COLOUR_WHITE);
    draw_records(&panel, results, RECORD_WARNING, "WARN ", COLOUR_YELLOW);
    draw_known_failures(&panel, results);
    if (panel.row < panel.end_row)
        draw_plain(&panel, "", COLOUR_GREY);
    for (size_t i = 0; i < VERDICT_DETAILS; i++) {
        if (content->details[i][0])
            draw_detail(&panel, content->details[i], COLOUR_GREY);
    }
    if (panel.left_out)
        message_add(&rest, "%u more lines are in the log", panel.left_out);
    draw_plain(&panel, rest.text, COLOUR_GREY);
    draw_plain(&panel, content->footer, COLOUR_WHITE);
    draw_plain(&panel, "", COLOUR_WHITE);
    screen->next_row = (panel.row + 1) % screen->rows;
    return panel.error;
}
