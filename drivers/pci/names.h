/* Vendors and classes in words. The build makes the tables from the PCI ID list. */
#pragma once

#include "arch/lib/base.h"

/* Each line is four hexadecimal digits and a name. A base class alone has "--" as its last two. */
extern const char pci_vendor_lines[], pci_class_lines[];

/* These last until the next call of the same function. The first gives NULL for an unknown ID. */
const char *pci_vendor_name(uint16_t id);
const char *pci_class_name(uint32_t class_code);
