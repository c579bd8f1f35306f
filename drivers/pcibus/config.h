/*
 * Live configuration space: through ECAM, else firmware's protocol, else the PC's ports. For the
 * boot CPU, inside Plumb's world. It may step out to firmware, so never use it in a timed region.
 */
#pragma once

#include "drivers/platform/platform.h"

/* "ECAM", "firmware" or "ports"; NULL if nothing reaches the function. It touches no device. */
const char *pci_config_route(const struct platform *platform, const struct pci_function *function);

/* One dword of the first 256 bytes, in segment 0 of a PC. It works in either world. */
uint32_t pci_ports_read32(struct pci_address address, size_t offset);

/* Whether a read at that offset would find a route. It touches no device. */
bool pci_config_reaches(const struct platform *platform, const struct pci_function *function,
                        size_t offset);

/*
 * One aligned dword. ERR_NOT_FOUND if nothing reaches the function, or that far into its space.
 * ECAM is used only while it shows the IDs and class that firmware read; if it does not, and there
 * is no other route, the result is ERR_DEVICE.
 */
MUST_CHECK enum error pci_config_read32(const struct platform *platform,
                                        const struct pci_function *function, size_t offset,
                                        uint32_t *value);

/* For many accesses with nothing in between. With only the function set, it is the PC's ports. */
struct pci_config_route {
    const struct pci_function *function;
    vaddr_t space; /* in ECAM */
    bool by_firmware;
};

/* Chooses the route to that offset and those below it, with the errors of pci_config_read32(). */
MUST_CHECK enum error pci_config_open(const struct platform *platform,
                                      const struct pci_function *function, size_t offset,
                                      struct pci_config_route *opened);

/* One aligned access of 1, 2 or 4 bytes. A write needs the gate's consent. */
MUST_CHECK enum error pci_config_transfer(const struct pci_config_route *route, size_t offset,
                                          unsigned bytes, bool writes, uint32_t *value);

/* As pci_config_read32(), to write, for a function that the gate has granted. */
MUST_CHECK enum error pci_config_write32(const struct platform *platform,
                                         const struct pci_function *function, size_t offset,
                                         uint32_t value);

/* Whether ECAM shows the function. Any CPU may then read and write it. */
bool pci_config_has_ecam(const struct platform *platform, const struct pci_function *function);

/*
 * Sets and clears bits of the command register, for a function that the gate has granted. It writes
 * 16 bits, as a dword would clear the error bits beside them, and nothing if no bit changes.
 * ERR_DEVICE if the function is gone or the bits do not stick.
 */
MUST_CHECK enum error pci_config_change_command(const struct platform *platform,
                                                const struct pci_function *function, uint16_t set,
                                                uint16_t clear);
