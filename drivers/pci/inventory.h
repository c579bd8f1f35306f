/* The inventory, as lines of the form "PCI ADDRESS RECORD KEY=VALUE...". docs/pci.md lists them. */
#pragma once

#include "drivers/pci/tree.h"

/* Returns how many functions it printed. */
size_t pci_inventory_print(const struct pci_tree *tree, const struct pci_printer *printer);
