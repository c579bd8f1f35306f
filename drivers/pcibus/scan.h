/*
 * Finding functions through ECAM, by reads alone. These run in firmware's world, add to the
 * snapshot's functions and so move them. Only ERR_NO_MEMORY stops them; other trouble costs a note.
 */
#pragma once

#include "drivers/platform/platform.h"

#define PCI_MAX_SCANNED 1024

/*
 * Adds the root buses that firmware does not list. Where firmware has a PCI protocol, a host that
 * it leaves out may be powered down, and reading it may reset the machine. Only a PC's first
 * segment is then searched, where such a read is harmless.
 */
MUST_CHECK enum error pci_scan(struct platform *platform, bool firmware_has_protocol);

/* Adds the root bus of a function that the operator names, if no known root leads to its bus. */
MUST_CHECK enum error pci_scan_for(struct platform *platform, struct pci_address address);

/* Adds what is behind a bridge that has just been given its bus. */
MUST_CHECK enum error pci_scan_behind(struct platform *platform, const struct pci_function *bridge);

/* Whether a known function lies on the bus, or a known bridge leads to it. */
bool pci_bus_is_known(const struct platform *platform, uint16_t segment, unsigned bus);
