/* The monitor's place in a boot: it gets the testbed, and makes its runs and grants through this.
 */
#pragma once

#include "boot/run.h"

/* Inside Plumb's world. A `grant` adds to the options and to the testbed's survey. */
void monitor_host_run(struct testbed *testbed, struct options *options, struct results *results);
