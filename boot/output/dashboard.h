/* The screen of a soak, to leave on overnight. */
#pragma once

#include "drivers/console/screen.h"
#include "tests/harness/status.h"

struct dashboard {
    const struct status *status;
    const char *machine[2];
    /* What the screen shows. Zero it to have everything drawn. */
    uint64_t shown[SCREEN_MAX_ROWS];
};

/* Fills the screen, and draws only the rows that have changed. */
MUST_CHECK enum error dashboard_draw(struct screen *screen, struct dashboard *dashboard);
