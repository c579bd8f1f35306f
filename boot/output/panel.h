/* Rows of text on a slate ground, for the verdict and for a soak's status. */
#pragma once

#include "arch/lib/message.h"
#include "drivers/console/screen.h"

#define PANEL_MARGIN 3

struct panel {
    struct screen *screen;
    unsigned row;     /* the next */
    unsigned end_row; /* of the details */
    /* Optional: a hash of what each row shows, so that it is drawn only if that changes. */
    uint64_t *shown;

    unsigned left_out;
    enum error error; /* the first; nothing is drawn after it */
};

void panel_banner(struct panel *panel, const char *title, enum colour paper);
void panel_line(struct panel *panel, const char *text, enum colour ink);

/* These count the rows that do not fit above end_row. The second breaks the text at spaces. */
void panel_detail(struct panel *panel, const char *text, enum colour ink);
void panel_wrap(struct panel *panel, const char *text, enum colour ink);

/* Wraps "HEADING: DIAGNOSIS (FILE:LINE)", from a cause that begins with its source position. */
void panel_failure(struct panel *panel, const char *heading, const char *cause, enum colour ink);
