#include "boot/output/panel.h"

#include <string.h>

#include "arch/lib/random.h"

#define BANNER_SIZE 3
#define WRAP_INDENT 4

static bool is_shown(struct panel *panel, const char *text, struct screen_style style)
{
    uint64_t hash = (uint64_t)style.ink << 32 | style.paper;

    if (!panel->shown || panel->row >= SCREEN_MAX_ROWS)
        return false;
    for (; *text; text++)
        hash = random_mix(hash + (uint8_t)*text);
    if (panel->shown[panel->row] == hash)
        return true;
    panel->shown[panel->row] = hash;
    return false;
}

static void draw(struct panel *panel, const char *text, struct screen_style style)
{
    struct message line = {0};

    message_add(&line, "%*s%s", style.size > 1 ? 1 : PANEL_MARGIN, "", text);
    if (panel->error == OK && !is_shown(panel, line.text, style))
        panel->error = screen_draw(panel->screen, panel->row, line.text, strlen(line.text), style);
    panel->row += style.size;
}

void panel_banner(struct panel *panel, const char *title, enum colour paper)
{
    draw(panel, title, (struct screen_style){COLOUR_BLACK, paper, BANNER_SIZE});
    panel_line(panel, "", COLOUR_WHITE);
}

void panel_line(struct panel *panel, const char *text, enum colour ink)
{
    draw(panel, text, (struct screen_style){ink, COLOUR_SLATE, 1});
}

void panel_detail(struct panel *panel, const char *text, enum colour ink)
{
    if (panel->row < panel->end_row)
        panel_line(panel, text, ink);
    else
        panel->left_out++;
}

void panel_wrap(struct panel *panel, const char *text, enum colour ink)
{
    for (int indent = 0; *text; indent = WRAP_INDENT) {
        size_t room = panel->screen->columns - PANEL_MARGIN - 1 - indent,
               length = strnlen(text, room);
        struct message line = {0};

        for (size_t end = length; text[length] && end > room / 2; end--) {
            if (text[end] == ' ') {
                length = end;
                break;
            }
        }
        message_add(&line, "%*s%.*s", indent, "", (int)length, text);
        panel_detail(panel, line.text, ink);
        text += length + (text[length] == ' ');
    }
}

/* The length of a leading "FILE:LINE" that ": " follows, or 0. */
static size_t position_length(const char *cause)
{
    size_t file = strcspn(cause, ": ");
    size_t digits = cause[file] == ':' ? strspn(cause + file + 1, "0123456789") : 0;

    return digits && strncmp(cause + file + 1 + digits, ": ", 2) == 0 ? file + 1 + digits : 0;
}

void panel_failure(struct panel *panel, const char *heading, const char *cause, enum colour ink)
{
    size_t position = position_length(cause);
    struct message line = {0};

    message_add(&line, "%s%s%s", heading, *cause ? ": " : "",
                cause + (position ? position + 2 : 0));
    if (position)
        message_add(&line, " (%.*s)", (int)position, cause);
    panel_wrap(panel, line.text, ink);
}
