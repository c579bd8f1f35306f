/* What the operator says the machine must have. An expectation grants nothing. */
#pragma once

#include "drivers/pci/selector.h"
#include "drivers/pci/tree.h"

/* One --expect=DEVICE[,id=VVVV:DDDD][,count=N][,width=N][,speed=N][,barN=SIZE], as typed. */
struct pci_expectation {
    const char *text;
    struct pci_selector device;
    struct pci_selector id; /* stated if by_id */
    size_t count;           /* exactly; 1 unless stated */
    unsigned width;         /* at least; 0 unless stated, as is the speed */
    unsigned speed_mts;
    struct {
        uint64_t bytes;    /* exactly; 0 unless stated */
        bool prefetchable; /* if false, it may be either */
    } bars[PCI_BAR_COUNT];
};

/* The text must outlive the expectation. Fails with ERR_MALFORMED or ERR_RANGE. */
enum error pci_expectation_parse(const char *text, struct pci_expectation *expectation);

/* Prints a line for each way in which it is not met, and returns whether it is. */
bool pci_expectation_check(const struct pci_expectation *expectation, const struct pci_tree *tree,
                           const struct pci_printer *printer);
