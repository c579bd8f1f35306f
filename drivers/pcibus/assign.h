/*
 * What --assign-pci does to the functions that Plumb found by itself, at the gate's word. Whatever
 * firmware has set stays where it is. What finds no room costs a note.
 */
#pragma once

#include "drivers/platform/platform.h"

/* Whether the function is a bridge that has no bus behind it. */
bool pci_is_unnumbered(const struct pci_function *function);

/* Numbers such bridges depth first, and adds what is behind them, which moves the functions. */
MUST_CHECK enum error pci_assign_buses(struct platform *platform);

/* Places each memory BAR that is sized but unassigned, and opens the bridges' windows for it. */
MUST_CHECK enum error pci_assign_bars(struct platform *platform);
