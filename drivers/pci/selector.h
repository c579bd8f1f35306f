/* How the operator names PCI functions. */
#pragma once

#include "drivers/pci/pci.h"

/* DEVICE as lspci writes it: [SSSS:]BB:DD.F or VVVV:DDDD. */
struct pci_selector {
    bool by_id;
    struct pci_address address;
    uint16_t vendor_id;
    uint16_t device_id;
};

/* Reads a DEVICE and moves the cursor past it. ERR_MALFORMED or ERR_RANGE if there is none. */
enum error pci_selector_scan(const char **cursor, struct pci_selector *selector);

bool pci_selects(const struct pci_selector *selector, const struct pci_function *function);
