/* BARs that are known not to be scratch, whatever their prefetchable bit says. */
#pragma once

#include "drivers/pci/pci.h"

/*
 * What the BAR belongs to, such as "a storage controller", or NULL if it is not on the list.
 * `driver` names the driver that would write to it, or is NULL for a test pattern.
 */
const char *pci_denylisted(const struct pci_function *function, unsigned bar, const char *driver);

/* Whether a disk may be behind the function: a storage, SD, Fibre Channel or USB controller. */
bool pci_leads_to_disks(const struct pci_function *function);

/* An Intel Volume Management Device, whose BARs hold another PCI hierarchy. */
bool pci_is_vmd(const struct pci_function *function);
