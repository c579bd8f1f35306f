/* The network's part in a run. Without --net, each of these does nothing. */
#pragma once

#include "boot/setup.h"

/* In firmware's world: chooses the NIC. Only a refused --nic is an error, and a usage error. */
MUST_CHECK enum error network_prepare(struct setup *setup);

/* Inside Plumb's world: opens the NIC and waits for an address. A failure costs only a note. */
void network_start(struct setup *setup);

/* In place of those two when the run cannot start, so that --report still learns why. */
void network_start_for_refusal(struct setup *setup);

/* After an end line that need not be the last: delivers the log so far. */
void network_deliver(void);

/* After the end line, in the same world: delivers the rest of the log and gives the NIC back. */
void network_stop(void);
