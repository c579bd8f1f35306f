/* The screen, if there is one: the log after a takeover, and the verdict in either mode. */
#pragma once

#include "boot/setup.h"

/* Before a takeover: finds the framebuffer and adds it to the run's map. Costs at most a note. */
void display_prepare(struct setup *setup);
bool display_is_prepared(void);

/* After it, on Plumb's own tables: shows the log from its first line. */
void display_take_over(void);

/* After the end line. */
void display_show_verdict(const char *footer);
