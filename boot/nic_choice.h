/* Which NIC --net gets. For firmware's world, once the snapshot is taken. */
#pragma once

#include "boot/options/options.h"
#include "drivers/nic/efi_snp.h"

struct nic_choice {
    const struct pci_function *function; /* NULL for a port that is not on PCI */
    struct snp_port port;                /* with no handle if firmware has no driver on it */
};

/*
 * `drives` says whether Plumb has a driver for a function; it is NULL when firmware's must serve.
 * ERR_DENIED is a usage error, with the reason. ERR_NOT_FOUND if no NIC was named and none will do.
 */
MUST_CHECK enum error nic_choose(const struct options *options, const struct platform *platform,
                                 const struct uart_spec *console,
                                 bool (*drives)(const struct pci_function *function),
                                 struct nic_choice *choice, struct message *refusal);
