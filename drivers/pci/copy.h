/* Taking the copy of a function's configuration space. */
#pragma once

#include "drivers/pci/pci.h"

struct pci_reader {
    enum error (*read32)(void *context, size_t offset, uint32_t *value);
    void *context;
};

/*
 * Copies and decodes the header, and then copies each capability's first dword and the registers
 * that Plumb decodes. Nothing else is read, since a read can have effects; it is 0 in the copy.
 * The caller frees `config`, whatever the result. The errors are the reader's, ERR_NO_MEMORY and
 * those of pci_function_decode().
 */
MUST_CHECK enum error pci_copy_standard(struct pci_function *function, struct pci_reader reader);

/* The same for extended space, if the function has any. An error leaves the copy without it. */
MUST_CHECK enum error pci_copy_extended(struct pci_function *function, struct pci_reader reader);

/* How much of the function's configuration space can be read without harm. */
size_t pci_config_limit(const struct pci_function *function);
