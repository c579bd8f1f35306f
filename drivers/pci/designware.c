/* Finding the counters of a Synopsys DesignWare root port. */
#include "drivers/pci/express.h"

/* The vendor-specific header's revision and ID, which mean this only for the listed vendors. */
#define COUNTERS_HEADER (4 << 16 | 2)
#define COUNTERS_BYTES 0x10

bool pci_may_be_designware(const struct pci_function *function)
{
    /* Alibaba, Ampere, Qualcomm and Samsung. */
    static const uint16_t vendors[] = {0x1ded, 0x1def, 0x17cb, 0x144d};

    for (size_t i = 0; i < COUNT_OF(vendors); i++) {
        if (function->vendor_id == vendors[i])
            return function->header_type == PCI_HEADER_BRIDGE;
    }
    return false;
}

uint16_t pci_designware_counters(const struct pci_function *function)
{
    struct pci_capability_walk walk = {.function = function};
    struct pci_express express;

    if (!pci_may_be_designware(function) || pci_express_read(function, &express) != OK ||
        express.type != PCI_PORT_ROOT)
        return 0;
    while (pci_capability_next(&walk)) {
        if (walk.extended && walk.id == PCI_EXTENDED_VENDOR &&
            pci_capability_fits(function, walk.offset, COUNTERS_BYTES) &&
            bit_field(pci_config_u32(function, walk.offset + 4), 19, 0) == COUNTERS_HEADER)
            return walk.offset;
    }
    return 0;
}
