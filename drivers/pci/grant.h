/* The write gate: the one place that decides which device memory Plumb may write. */
#pragma once

#include "drivers/pci/pci.h"

/* DEVICE as lspci writes it: [SSSS:]BB:DD.F or VVVV:DDDD. */
struct pci_selector {
    bool by_id;
    struct pci_address address;
    uint16_t vendor_id;
    uint16_t device_id;
};

/* One --bar=DEVICE/N[@OFFSET+LENGTH], as typed. */
struct grant_request {
    const char *text;
    struct pci_selector device;
    unsigned bar;
    bool whole_bar;
    uint64_t offset;
    uint64_t bytes;
};

/* Part of a BAR that the operator gave up as scratch, and that the gate accepted. */
struct grant {
    const struct pci_function *function;
    unsigned bar;
    uint64_t offset;
    struct phys_range range;
};
