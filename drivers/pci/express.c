/* PCI Express Base Specification 5.0, 7.5.3. */
#include "drivers/pci/express.h"

#include <stdio.h>

#define CAPABILITIES 0x02
#define DEVICE_CAPABILITIES 0x04
#define DEVICE_CONTROL 0x08
#define BYTES_WITHOUT_LINK 0x0c
#define LINK_CONTROL_2 0x30

static unsigned size_bytes(uint64_t code)
{
    return 128u << code;
}

enum error pci_express_read(const struct pci_function *function, struct pci_express *express)
{
    uint16_t offset = pci_capability_find(function, PCI_CAPABILITY_EXPRESS);

    if (!offset)
        return ERR_NOT_FOUND;
    if (!pci_capability_fits(function, offset, BYTES_WITHOUT_LINK))
        return ERR_MALFORMED;

    uint16_t capabilities = pci_config_u16(function, offset + CAPABILITIES);
    uint16_t control = pci_config_u16(function, offset + DEVICE_CONTROL);
    *express = (struct pci_express){
        .offset = offset,
        .type = (enum pci_port_type)bit_field(capabilities, 7, 4),
        .payload_bytes = size_bytes(bit_field(control, 7, 5)),
        .max_payload_bytes =
            size_bytes(bit_field(pci_config_u32(function, offset + DEVICE_CAPABILITIES), 2, 0)),
        .read_request_bytes = size_bytes(bit_field(control, 14, 12)),
    };
    if (bit_field(capabilities, 3, 0) >= 2 && pci_port_faces_down(express->type) &&
        pci_capability_fits(function, offset, LINK_CONTROL_2 + 2))
        express->target_speed_mts =
            pci_link_speed_mts(pci_config_u16(function, offset + LINK_CONTROL_2));
    return OK;
}

bool pci_port_faces_down(enum pci_port_type type)
{
    return type == PCI_PORT_ROOT || type == PCI_PORT_DOWNSTREAM || type == PCI_PORT_FROM_PCI;
}

const char *pci_port_type_name(enum pci_port_type type)
{
    static const char *const names[] = {
        [PCI_PORT_ENDPOINT] = "endpoint",
        [PCI_PORT_LEGACY_ENDPOINT] = "legacy-endpoint",
        [PCI_PORT_ROOT] = "root-port",
        [PCI_PORT_UPSTREAM] = "upstream-port",
        [PCI_PORT_DOWNSTREAM] = "downstream-port",
        [PCI_PORT_TO_PCI] = "bridge-to-pci",
        [PCI_PORT_FROM_PCI] = "bridge-from-pci",
        [PCI_PORT_INTEGRATED] = "integrated-endpoint",
        [PCI_PORT_EVENT_COLLECTOR] = "event-collector",
    };

    return type < COUNT_OF(names) && names[type] ? names[type] : "unknown";
}

struct pci_speed_text pci_speed_text(unsigned speed_mts)
{
    struct pci_speed_text result = {"unknown"};

    if (speed_mts % 1000)
        snprintf(result.text, sizeof(result.text), "%u.%u", speed_mts / 1000,
                 speed_mts % 1000 / 100);
    else if (speed_mts)
        snprintf(result.text, sizeof(result.text), "%u", speed_mts / 1000);
    return result;
}
