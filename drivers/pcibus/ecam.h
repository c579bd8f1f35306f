/* Configuration space through ECAM (PCI Express Base Specification, 7.2.2). */
#pragma once

#include "drivers/platform/platform.h"

/* The addresses that the window's buses take. */
struct phys_range ecam_range(const struct ecam_window *window);

/* The trusted window that has the function's bus, or NULL. */
const struct ecam_window *ecam_window_of(const struct platform *platform,
                                         struct pci_address address);

/* Where the function's configuration space begins. ERR_NOT_FOUND without a trusted window. */
MUST_CHECK enum error ecam_locate(const struct platform *platform, struct pci_address address,
                                  vaddr_t *space);

/*
 * Reads one aligned dword, the only access that every root complex supports. ERR_NOT_FOUND if no
 * window serves the function. The windows must be identity-mapped.
 */
MUST_CHECK enum error ecam_read32(const struct platform *platform, struct pci_address address,
                                  size_t offset, uint32_t *value);
