/* What looks wrong in a tree, as lines of the form "WARN ADDRESS KIND: TEXT". */
#pragma once

#include "drivers/pci/tree.h"

enum pci_origin {
    PCI_FROM_FIRMWARE, /* so a BAR with no CPU address is unassigned */
    PCI_FROM_DUMP,     /* which need not hold sizes or CPU addresses */
};

/* Takes O(n log n) time, and prints a bounded number of lines for each function. */
MUST_CHECK enum error pci_findings_print(const struct pci_tree *tree, enum pci_origin origin,
                                         const struct pci_printer *printer);

/* Only for findings.c and findings_address.c. */
void pci_warn(const struct pci_printer *printer, const struct pci_node *node, const char *kind,
              const char *format, ...) PRINTF_LIKE(4, 5);
MUST_CHECK enum error pci_address_findings_print(const struct pci_tree *tree,
                                                 enum pci_origin origin,
                                                 const struct pci_printer *printer);
