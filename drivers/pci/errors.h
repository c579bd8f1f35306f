/* The status bits in which a function logs errors. Plumb only reads them: a write clears them. */
#pragma once

#include "arch/lib/message.h"
#include "drivers/pci/pci.h"

enum pci_error_register {
    PCI_ERRORS_STATUS,
    PCI_ERRORS_SECONDARY, /* a bridge's */
    PCI_ERRORS_DEVICE,    /* PCI Express; the rest are AER's */
    PCI_ERRORS_UNCORRECTABLE,
    PCI_ERRORS_CORRECTABLE,
    PCI_ERRORS_ROOT,
    PCI_ERROR_REGISTERS,
};

/* The offset of the dword that holds each register, or 0 if the function lacks it. */
struct pci_error_layout {
    uint16_t offsets[PCI_ERROR_REGISTERS];
};

/* Error bits only, numbered as in their registers. */
struct pci_errors {
    uint32_t bits[PCI_ERROR_REGISTERS];
};

struct pci_error_layout pci_error_layout(const struct pci_function *function);

/* The error bits in a dword that was read at the register's offset. */
uint32_t pci_error_bits(enum pci_error_register which, uint32_t dword);

/* What the copy of configuration space holds. */
struct pci_errors pci_errors_logged(const struct pci_function *function);

bool pci_errors_any(const struct pci_errors *errors);

/* Whether a scan for absent functions, which every firmware makes, would explain all of them. */
bool pci_errors_from_probing(const struct pci_errors *errors);

/* The Uncorrectable Error Mask lies this far behind its status register. */
#define PCI_AER_MASK_DISTANCE 4

/* Whether each error was corrected, or is one that the Uncorrectable Error Mask hides. */
bool pci_errors_are_benign(const struct pci_errors *errors, uint32_t uncorrectable_mask);

/* Appends " REGISTER=ERROR,ERROR" for each register that has any. */
void pci_errors_describe(const struct pci_errors *errors, struct message *text);

/* Like pci_errors_describe(), but gives each register as a number if the names would not fit. */
void pci_errors_summarise(const struct pci_errors *errors, struct message *text);

struct pci_aer {
    uint32_t uncorrectable_mask;
    uint32_t fatal; /* the severity register */
    uint32_t correctable_mask;
    bool has_header; /* of the packet behind the first uncorrectable error */
    uint32_t header[4];
};

/* ERR_NOT_FOUND without AER. ERR_MALFORMED if the copy ends inside the capability. */
enum error pci_aer_read(const struct pci_function *function, struct pci_aer *aer);
