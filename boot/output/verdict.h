/* A run's results as a panel that fits one screen. */
#pragma once

#include "drivers/console/screen.h"
#include "tests/harness/results.h"

#define VERDICT_DETAILS 4

struct verdict_panel {
    const struct results *results;
    const char
        *details[VERDICT_DETAILS]; /* about the log, the machine and the image; may be empty */
    const char *footer;
    bool text_follows; /* on firmware's console, as a shell's prompt does */
};

/* Draws the panel from that row down, and moves the screen's text below it. */
MUST_CHECK enum error verdict_draw(struct screen *screen, unsigned first_row,
                                   const struct verdict_panel *content);
