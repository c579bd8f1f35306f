/* The monitor's `pci` command. It shows the snapshot, and touches no device. */
#pragma once

#include "drivers/platform/platform.h"

/* For "" a tree of all functions, and otherwise the details of each that DEVICE selects. */
MUST_CHECK enum error listing_print(const struct platform *platform, const char *device,
                                    struct message *problem);
