/* The network's part in a run. Without --net, each of these does nothing. */
#pragma once

#include "boot/nic_choice.h"
#include "boot/survey.h"
#include "mm/layout.h"

/* Whose driver runs the NIC. The mode chooses. */
struct nic_backend {
    const char *owner;                                   /* for the log */
    bool (*drives)(const struct pci_function *function); /* as for nic_choose() */
    /* These two may be NULL. The first adds what the driver needs to the identity map. */
    enum error (*map)(const struct nic_choice *choice, struct mm_layout *layout);
    enum error (*close)(void);
    enum error (*open)(const struct nic_choice *choice, const struct platform *platform,
                       struct nic **nic);
};

/* In firmware's world: chooses the NIC. The only error is ERR_INVALID, for a refused --nic. */
MUST_CHECK enum error network_prepare(const struct nic_backend *backend,
                                      const struct options *options, const struct survey *survey,
                                      struct mm_layout *layout, struct message *problem);

/* Afterwards: says that --net found no NIC to use, or else returns NULL. */
const char *network_shortfall(void);

/* Inside Plumb's world: opens the NIC and waits for an address. A failure costs only a note. */
void network_start(void);

/*
 * Takes the place of those two when the run cannot start, so that --report still learns why. The
 * survey may be incomplete, or empty.
 */
void network_start_for_refusal(const struct nic_backend *backend, const struct options *options,
                               const struct survey *survey);

/* After an end line that need not be the last: delivers the log so far. */
void network_deliver(void);

/* After the last end line, in the same world: delivers the rest of the log and closes the NIC. */
void network_stop(void);
