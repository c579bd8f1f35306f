/* The one-screen verdict. It is read from the log, so the two cannot disagree. */
#pragma once

#include "drivers/console/screen.h"

/* Draws a panel from that row down, and moves the screen's text below it. */
MUST_CHECK enum error verdict_draw(struct screen *screen, unsigned first_row, const char *log,
                                   size_t log_bytes, const char *footer);
