/* The address ranges of a function, other than the BARs in its header. All read the copy. */
#pragma once

#include "drivers/pci/pci.h"

/* In a bridge's header. The first two hold a base and a limit each. */
#define PCI_MEMORY_WINDOW 0x20
#define PCI_PREFETCHABLE_WINDOW 0x24
#define PCI_PREFETCHABLE_BASE_UPPER 0x28
#define PCI_PREFETCHABLE_LIMIT_UPPER 0x2c

enum pci_window_kind {
    PCI_WINDOW_IO,
    PCI_WINDOW_MEMORY,
    PCI_WINDOW_PREFETCHABLE,
    PCI_WINDOW_KINDS,
};

/* Bus addresses. The end is inclusive, since a range may reach the top of the address space. */
struct pci_span {
    uint64_t first;
    uint64_t last;
};

/* What a PCI-to-PCI bridge forwards. False for any other function, and for a closed window. */
bool pci_window_read(const struct pci_function *function, enum pci_window_kind kind,
                     struct pci_span *window);
const char *pci_window_name(enum pci_window_kind kind);

/* Whether the bridge's prefetchable window takes 64-bit addresses. */
bool pci_has_wide_window(const struct pci_function *bridge);

struct pci_sriov {
    bool enabled;
    uint16_t total_vfs;
    uint16_t vfs;
    uint16_t first_offset; /* of the routing ID, as is the stride */
    uint16_t stride;
    uint16_t device_id;
    struct pci_bar bars[PCI_BAR_COUNT]; /* those of the first virtual function */
};

/* ERR_NOT_FOUND without SR-IOV. ERR_MALFORMED if the copy ends inside the capability. */
enum error pci_sriov_read(const struct pci_function *function, struct pci_sriov *sriov);

/* Sizes are powers of two from 1 MiB: order N stands for 2^N MiB. */
struct pci_resizable_bar {
    unsigned bar;
    unsigned order;
    uint64_t supported_orders; /* a bit for each */
};

/* Returns how many it filled, of the function's own BARs or of its virtual functions'. */
size_t pci_resizable_bars(const struct pci_function *function, bool of_vfs,
                          struct pci_resizable_bar bars[PCI_BAR_COUNT]);

#define PCI_MAX_FIXED_RANGES 16 /* what fits between the header and extended space */

/* An enabled entry of Enhanced Allocation, which stands in for a BAR. */
struct pci_fixed_range {
    unsigned indicator; /* 0 to 5 for a BAR, 8 for the ROM, 9 to 14 for a VF BAR */
    uint8_t properties;
    struct pci_span span;
};

size_t pci_fixed_ranges(const struct pci_function *function,
                        struct pci_fixed_range ranges[PCI_MAX_FIXED_RANGES]);
