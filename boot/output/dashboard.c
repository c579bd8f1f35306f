#include "boot/output/dashboard.h"

#include <inttypes.h>

#include "boot/output/panel.h"

#define BAR_COLUMNS 20
#define GROUP_COLUMNS 46
#define FOOTER_ROWS 2

static void add_bar(struct message *line, uint64_t done, uint64_t total)
{
    int filled = done < total ? (int)(done * BAR_COLUMNS / total) : BAR_COLUMNS;

    message_add(line, "[%.*s%.*s]  ", filled, "####################", BAR_COLUMNS - filled,
                "....................");
}

static void add_time(struct message *line, uint64_t seconds, const char *after)
{
    message_add(line, "%" PRIu64 ":%02" PRIu64 ":%02" PRIu64 "%s", seconds / 3600,
                seconds / 60 % 60, seconds % 60, after);
}

static void draw_progress(struct panel *panel, const struct status *status)
{
    uint64_t gone = status->elapsed_us / 1000000, planned = status->planned_us / 1000000;
    struct message time = {"time   "}, round = {"round  "}, test = {"test   "};

    add_bar(&time, gone, planned);
    add_time(&time, gone, " gone, ");
    add_time(&time, planned - min_u64(gone, planned), " left");
    add_bar(&round, status->test_number - 1, status->test_count);
    message_add(&round, "round %" PRIu64 ", test %zu of %zu", status->round, status->test_number,
                status->test_count);
    add_bar(&test, status->percent < 0 ? 0 : status->percent, 100);
    message_add(&test, "%s", status->test);
    if (status->percent >= 0)
        message_add(&test, ", %d%%", status->percent);
    panel_detail(panel, time.text, COLOUR_WHITE);
    panel_detail(panel, round.text, COLOUR_WHITE);
    panel_detail(panel, test.text, COLOUR_WHITE);
}

static void draw_groups(struct panel *panel, const struct status *status)
{
    size_t across = max_u64((panel->screen->columns - PANEL_MARGIN) / GROUP_COLUMNS, 1);
    size_t down = (status->group_count + across - 1) / across;
    struct message heading = {0};

    for (size_t i = 0; down && i < status->group_count; i += down)
        message_add(&heading, "%-11s%10s%8s%7s%5s     ", "group", "pass", "fail", "known", "skip");
    panel_detail(panel, heading.text, COLOUR_GREY);
    for (size_t row = 0; row < down; row++) {
        struct message line = {0};

        for (size_t i = row; i < status->group_count; i += down) {
            const uint64_t *counts = status->groups[i].counts;

            message_add(&line, "%-11s%10" PRIu64 "%8" PRIu64 "%7" PRIu64 "%5" PRIu64 "     ",
                        status->groups[i].name, counts[OUTCOME_PASS], counts[OUTCOME_FAIL],
                        counts[OUTCOME_KNOWN], counts[OUTCOME_SKIP]);
        }
        panel_detail(panel, line.text, COLOUR_WHITE);
    }
}

static void draw_failures(struct panel *panel, const struct status *status)
{
    for (size_t i = 0; i < status->failure_count; i++) {
        const struct status_failure *failure = &status->failures[i];
        struct message heading = {0};

        message_add(&heading, "%s, in round %" PRIu64, failure->test, failure->round);
        if (failure->count > 1)
            message_add(&heading, " and %" PRIu64 " more", failure->count - 1);
        panel_failure(panel, heading.text, failure->cause.text, COLOUR_RED);
    }
}

enum error dashboard_draw(struct screen *screen, struct dashboard *dashboard)
{
    const struct status *status = dashboard->status;
    struct panel panel = {screen, 0, screen->rows - FOOTER_ROWS, .shown = dashboard->shown};

    /* Not green, which would say that it has passed. */
    panel_banner(&panel, status->failed ? "Plumb: FAILING" : "Plumb: SOAKING",
                 status->failed ? COLOUR_RED : COLOUR_GREY);
    for (size_t i = 0; i < COUNT_OF(dashboard->machine); i++)
        panel_detail(&panel, dashboard->machine[i], COLOUR_GREY);
    panel_detail(&panel, "", COLOUR_WHITE);
    draw_progress(&panel, status);
    panel_detail(&panel, "", COLOUR_WHITE);
    draw_groups(&panel, status);
    panel_detail(&panel, "", COLOUR_WHITE);
    if (!status->failed)
        panel_detail(&panel, "no failure so far", COLOUR_GREEN);
    draw_failures(&panel, status);
    while (panel.row < screen->rows - 1)
        panel_line(&panel, "", COLOUR_WHITE);
    panel_line(&panel, "Esc or Ctrl-C on the console ends the soak, which then fails.",
               COLOUR_GREY);
    /* The part of a row at the bottom. */
    panel_line(&panel, "", COLOUR_WHITE);
    return panel.error;
}
