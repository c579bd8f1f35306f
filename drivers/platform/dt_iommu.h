/* The part of dt_parse() that fills the DMA map. */
#pragma once

#include "drivers/platform/dt_tree.h"
#include "drivers/platform/platform.h"

enum error dt_parse_iommus(struct platform *platform, const struct dt_tree *tree);
