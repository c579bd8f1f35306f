#pragma once

#include "drivers/platform/dt_tree.h"
#include "drivers/platform/platform.h"

/* Adds each ECAM host with its apertures, and names the other hosts. */
enum error dt_parse_pci_hosts(struct platform *platform, const struct dt_tree *tree);
