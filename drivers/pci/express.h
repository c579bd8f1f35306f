/* What the PCI Express capability says, beyond the link that pci_link_read() gives. */
#pragma once

#include "drivers/pci/pci.h"

/* PCI Express Base Specification 5.0, 7.5.3.2. */
enum pci_port_type {
    PCI_PORT_ENDPOINT = 0,
    PCI_PORT_LEGACY_ENDPOINT = 1,
    PCI_PORT_ROOT = 4,
    PCI_PORT_UPSTREAM = 5,
    PCI_PORT_DOWNSTREAM = 6,
    PCI_PORT_TO_PCI = 7,
    PCI_PORT_FROM_PCI = 8,
    PCI_PORT_INTEGRATED = 9,
    PCI_PORT_EVENT_COLLECTOR = 10,
};

struct pci_express {
    uint16_t offset;
    enum pci_port_type type;
    unsigned payload_bytes;
    unsigned max_payload_bytes;
    unsigned read_request_bytes;
    unsigned target_speed_mts; /* the limit that software set on a port's link, or 0 */
};

/* ERR_NOT_FOUND for conventional PCI. ERR_MALFORMED if the copy ends inside the capability. */
enum error pci_express_read(const struct pci_function *function, struct pci_express *express);

/* Whether the function's link is the one below it, and not the one above. */
bool pci_port_faces_down(enum pci_port_type type);

const char *pci_port_type_name(enum pci_port_type type);

struct pci_speed_text {
    char text[16];
};

/* In GT/s, without the unit: "2.5", "16", or "unknown" for 0. */
struct pci_speed_text pci_speed_text(unsigned speed_mts);
