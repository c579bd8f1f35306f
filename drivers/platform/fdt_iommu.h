/* The part of fdt_parse() that fills the DMA map. */
#pragma once

#include "drivers/platform/fdt_tree.h"
#include "drivers/platform/platform.h"

enum error fdt_parse_iommus(struct platform *platform, const struct fdt_tree *tree);
