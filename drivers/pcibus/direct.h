/*
 * Writes to the functions that Plumb found by itself, straight through ECAM and in either world.
 * Only the gate decides on them.
 */
#pragma once

#include "drivers/pci/resources.h"

/* Writes a dword of the header, and gives the copy what the register then holds. Returns that. */
uint32_t pci_direct_write(struct pci_function *function, size_t offset, uint32_t value);

/*
 * Sizes the memory BARs with decoding off, and leaves every register as it was. It finds the 32-bit
 * BARs that hold 0. Call pci_locate_bars() next. ERR_DEVICE if a register does not keep its value.
 */
MUST_CHECK enum error pci_direct_size(struct pci_function *function);

/* Gives a sized BAR another address. ERR_DEVICE if it does not take it. */
MUST_CHECK enum error pci_direct_move(struct pci_function *function, unsigned index,
                                      uint64_t address);

/* For a bridge's two memory windows. Open only a closed one. ERR_DEVICE if it does not open so. */
void pci_direct_close_window(struct pci_function *bridge, enum pci_window_kind kind);
MUST_CHECK enum error pci_direct_open_window(struct pci_function *bridge, enum pci_window_kind kind,
                                             struct pci_span span);

/* Sets those bits of the command register, in the function and in the bridges above it. */
MUST_CHECK enum error pci_direct_enable(const struct pci_function *function, uint16_t bits);

/* Undoes every pci_direct_enable(). */
void pci_direct_restore(void);
