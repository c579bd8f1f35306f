/* Where the BARs are of the functions that Plumb found by itself. It touches no device. */
#pragma once

#include "drivers/platform/platform.h"

/*
 * Sets each BAR's `cpu`, `most_bytes` and `untranslated`. A BAR is assigned if the bridges and the
 * host forward its address and, once it is sized, if it ends before they do and before the next.
 */
void pci_locate_bars(const struct platform *platform);

/* Whether the aperture is one of the host bridge that the function is behind. */
bool pci_aperture_serves(const struct pci_aperture *aperture, const struct pci_function *function);

/* Whether both answer to the same bridge, or lie on root buses of one segment. */
bool pci_are_neighbours(const struct pci_function *one, const struct pci_function *other);
