#pragma once

#include "drivers/platform/dt_tree.h"
#include "drivers/platform/platform.h"

/* Takes the UART that stdout-path names as the console, or notes why there is none. */
void dt_parse_console(struct platform *platform, const struct dt_tree *tree);
