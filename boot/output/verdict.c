#include "boot/output/verdict.h"

#include <stdio.h>
#include <string.h>

#include "arch/lib/message.h"
#include "arch/lib/scan.h"

#define BANNER_SIZE 3
/* Left free at the bottom, for the log's last lines and a prompt. */
#define SPARE_ROWS 4
#define END_PREFIX "# PLUMB END verdict="

struct lines {
    const char *next, *end;
    char text[LOG_LINE_BYTES];
};

struct panel {
    struct screen *screen;
    unsigned row;
    unsigned end_row; /* of the details */
    unsigned left_out;
    enum error error;
};

static bool next_line(struct lines *lines)
{
    const char *end = memchr(lines->next, '\n', (size_t)(lines->end - lines->next));

    if (!end)
        return false;
    snprintf(lines->text, sizeof(lines->text), "%.*s", (int)(end - lines->next), lines->next);
    lines->next = end + 1;
    return true;
}

/* The rest of the line, or NULL if it starts otherwise. */
static const char *after(const struct lines *lines, const char *prefix)
{
    const char *cursor = lines->text;

    return scan_literal(&cursor, prefix) ? cursor : NULL;
}

static void draw(struct panel *panel, const char *text, struct screen_style style)
{
    struct message line = {0};

    message_add(&line, "%s%s", style.size > 1 ? " " : "   ", text);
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

/* Gives the lines of the last run that ended, or of all the log if none did. */
static struct lines draw_banner(struct panel *panel, struct lines lines)
{
    struct lines run = {lines.next, lines.end, ""};
    const char *start = lines.next;
    struct message end = {0};

    while (next_line(&lines)) {
        if (after(&lines, END_PREFIX)) {
            run = (struct lines){start, lines.next, ""};
            start = lines.next;
            snprintf(end.text, sizeof(end.text), "%.99s", after(&lines, END_PREFIX));
        }
    }

    const char *counts = end.text;
    struct screen_style style = {COLOUR_BLACK, COLOUR_RED, BANNER_SIZE};
    const char *title = "Plumb: INCOMPLETE";

    if (scan_literal(&counts, "pass ")) {
        title = "Plumb: PASSED";
        style.paper = COLOUR_GREEN;
    } else if (scan_literal(&counts, "fail ")) {
        title = "Plumb: FAILED";
    } else if (scan_literal(&counts, "usage ")) {
        title = "Plumb: USAGE ERROR";
        style.paper = COLOUR_YELLOW;
    }
    draw(panel, title, style);
    draw_plain(panel, "", COLOUR_WHITE);
    draw_plain(panel, counts, COLOUR_WHITE);
    return run;
}

static void draw_failures(struct panel *panel, struct lines lines)
{
    struct message cause = {0};

    while (next_line(&lines)) {
        const char *result = after(&lines, "not ok ");
        struct message line = {0};

        if (after(&lines, "plumb: "))
            draw_detail(panel, lines.text, COLOUR_YELLOW);
        if (after(&lines, "# FAIL ") && !cause.text[0])
            message_add(&cause, ": %s", after(&lines, "# FAIL "));
        if (result) {
            message_add(&line, "%s%s", result + strspn(result, "0123456789 "), cause.text);
            draw_detail(panel, line.text, COLOUR_RED);
        }
        if (result || after(&lines, "ok "))
            cause.text[0] = '\0';
    }
}

static void draw_notes(struct panel *panel, struct lines lines, const char *prefix, enum colour ink)
{
    while (next_line(&lines)) {
        if (after(&lines, "# ") && strncmp(after(&lines, "# "), prefix, strlen(prefix)) == 0)
            draw_detail(panel, after(&lines, "# "), ink);
    }
}

enum error verdict_draw(struct screen *screen, unsigned first_row, const char *log,
                        size_t log_bytes, const char *footer)
{
    struct panel panel = {screen, first_row, screen->rows - SPARE_ROWS - 3, 0, OK};
    struct lines run = draw_banner(&panel, (struct lines){log, log + log_bytes, ""});
    struct message rest = {0};

    draw_failures(&panel, run);
    draw_notes(&panel, run, "combining=yes", COLOUR_GREEN);
    draw_notes(&panel, run, "WARN ", COLOUR_YELLOW);
    if (panel.row < panel.end_row)
        draw_plain(&panel, "", COLOUR_GREY);
    draw_notes(&panel, run, "log file: ", COLOUR_GREY);
    draw_notes(&panel, run, "machine: ", COLOUR_GREY);
    draw_notes(&panel, run, "run: ", COLOUR_GREY);
    draw_notes(&panel, run, "Plumb ", COLOUR_GREY);
    if (panel.left_out)
        message_add(&rest, "%u more lines are in the log", panel.left_out);
    draw_plain(&panel, rest.text, COLOUR_GREY);
    draw_plain(&panel, footer, COLOUR_WHITE);
    draw_plain(&panel, "", COLOUR_WHITE);
    screen->next_row = (panel.row + 1) % screen->rows;
    return panel.error;
}
