/* PCI functions as firmware's PCI I/O protocol presents them (UEFI 2.10, 14.4). */
#pragma once

#include "drivers/pci/copy.h"
#include "drivers/platform/platform.h"

/* They last the second that a function may take to get ready (PCI Express 5.0, 6.6.1). */
#define PCI_RETRIES 100

/* Copies a function's configuration space. While it is not ready, this uses up the retries. */
enum error efi_pci_copy(struct pci_function *function, struct pci_reader reader, unsigned *retries);

/* How many firmware knows of. It needs neither the heap nor the log. */
size_t efi_pci_count(void);

/* Fills the snapshot's functions, by reads alone. One that cannot be read costs a note. */
enum error efi_pci_enumerate(struct platform *platform);

/* Whether firmware has protocols for PCI at all, which U-Boot has not. */
bool efi_pci_is_offered(const struct platform *platform);

/*
 * Sets `may_hold_volume`. If firmware names no function for the boot volume or the log file, each
 * function of the right kind that is turned on may be the one.
 */
void efi_pci_suspect_volumes(struct platform *platform);

/* For the gate alone: turns on memory decoding for the function and the bridges above it. */
enum error efi_pci_enable_memory(const struct pci_function *function);

/* Reads BAR 0, from either world. ERR_NOT_FOUND without firmware, or if decoding is off. */
enum error efi_pci_read_register(const struct pci_function *function, size_t offset,
                                 uint32_t *value);

/* Undoes every efi_pci_enable_memory(), even after a failure. It needs boot services. */
enum error efi_pci_restore(void);

/* Configuration space, while firmware serves the function. These step out of Plumb's world. */
bool efi_pci_serves(const struct pci_function *function);
enum error efi_pci_transfer(const struct pci_function *function, size_t offset, unsigned bytes,
                            bool writes, uint32_t *value);
