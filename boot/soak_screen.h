/* Gives the screen to the dashboard, in place of the log, for as long as a soak lasts. */
#pragma once

#include "boot/mode.h"

/* False if there is no screen, or if the log cannot be kept off it. */
bool soak_screen_open(const struct mode *mode, const struct platform *platform);
void soak_screen_update(const struct status *status);

/* It may be called without an open. */
void soak_screen_close(void);
