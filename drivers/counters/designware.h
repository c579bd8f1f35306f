/* The count of memory writes that a DesignWare root port has sent. */
#pragma once

#include "drivers/counters/counter.h"
#include "drivers/platform/platform.h"

struct designware_counter {
    struct counter counter;
    const struct platform *platform;
    const struct pci_function *port;
    size_t capability;
    uint32_t old_selection;
    bool was_selected; /* these two are what closing undoes */
    bool was_started;
};

/* It writes the port's configuration space, so the gate must have granted the port. */
MUST_CHECK enum error designware_counter_open(struct designware_counter *source,
                                              const struct platform *platform,
                                              const struct pci_function *port, struct message *why);
