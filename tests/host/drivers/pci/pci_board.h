/* A machine of made-up PCI functions. Add them in address order. */
#pragma once

#include "drivers/pci/express.h"
#include "drivers/pci/tree.h"
#include "drivers/platform/platform.h"

#define BOARD_MAX_FUNCTIONS 4096
#define BOARD_EXPRESS 0x40
#define BOARD_AER 0x100

extern struct platform board;

/* For cmocka: each case starts with an empty machine. */
int board_clear(void **state);

/* An endpoint with the ID abcd:1234, in segment 0 unless the bus is above 0xff. */
struct pci_function *board_add(unsigned segment_and_bus, unsigned device, unsigned function);

/* Its windows are closed. */
struct pci_function *board_add_bridge(unsigned segment_and_bus, unsigned device, unsigned secondary,
                                      unsigned subordinate);

/* Changes a dword of the copy, and decodes the function again. */
void board_put(struct pci_function *function, size_t offset, uint32_t value);

/* Adds PCI Express and AER, with payloads of 128 bytes out of 256. */
void board_express(struct pci_function *function, enum pci_port_type type);

/* Speeds are as the registers encode them: 1 is 2.5 GT/s. */
void board_link(struct pci_function *function, unsigned speed, unsigned width, unsigned max_speed,
                unsigned max_width);

/* A printer that gathers lines, and what it has gathered since the last call. */
extern const struct pci_printer board_printer;
const char *board_printed(void);

/* Of the functions so far, which this links to their parents. It lasts until the next call. */
const struct pci_tree *board_tree(void);
