/* Inside the harness: PCI errors on the paths to the functions that the options name. */
#pragma once

#include "tests/harness/run.h"

/* Chooses the functions. It reads no device. */
MUST_CHECK enum error pci_errors_prepare(const struct run *run);

/* Says what can be watched. That depends on whether firmware is still there. */
void pci_errors_announce(void);

/* What came between two tests is a warning. What came during one fails it, unless it is benign. */
void pci_errors_before_test(void *unused);
void pci_errors_after_test(void *unused);
