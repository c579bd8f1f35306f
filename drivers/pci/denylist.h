/* BARs that are known not to be scratch, whatever their prefetchable bit says. */
#pragma once

#include "drivers/pci/pci.h"

/*
 * What a stray write there could wreck, to follow "belongs to", or NULL. `driver` is the one that
 * would do the writing, or NULL for a test pattern.
 */
const char *pci_denylisted(const struct pci_function *function, unsigned bar, const char *driver);

/* An Intel Volume Management Device, whose BARs hold another PCI hierarchy. */
bool pci_is_vmd(const struct pci_function *function);
