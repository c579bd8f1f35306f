#include "drivers/pci/config.h"

#include "arch/io.h"
#include "drivers/pci/ecam.h"
#include "drivers/pci/efi_pci.h"

/* PCI Local Bus Specification 3.0, 3.2.2.3.2. */
#define PORT_ADDRESS 0xcf8
#define PORT_DATA 0xcfc
#define PORT_ENABLE 0x80000000U
#define PORT_REACH_BYTES 256

static bool ports_reach(const struct pci_function *function)
{
    return CPU_HAS_PORTS && function->address.segment == 0;
}

static void select_by_port(struct pci_address address, size_t offset)
{
    port_write32(PORT_ADDRESS, PORT_ENABLE | address.bus << 16 | address.device << 11 |
                                   address.function << 8 | (uint32_t)offset);
}

const char *pci_config_route(const struct platform *platform, const struct pci_function *function)
{
    vaddr_t space;

    if (ecam_locate(platform, function->address, &space) == OK)
        return "ECAM";
    if (efi_pci_serves(function))
        return "firmware";
    return ports_reach(function) ? "ports" : NULL;
}

bool pci_config_reaches(const struct platform *platform, const struct pci_function *function,
                        size_t offset)
{
    vaddr_t space;

    if (ecam_locate(platform, function->address, &space) == OK)
        return true;
    return offset < function->config_bytes &&
           (efi_pci_serves(function) || (ports_reach(function) && offset < PORT_REACH_BYTES));
}

enum error pci_config_read32(const struct platform *platform, const struct pci_function *function,
                             size_t offset, uint32_t *value)
{
    enum error error = ecam_read32(platform, function->address, offset, value);

    if (error != ERR_NOT_FOUND || !pci_config_reaches(platform, function, offset))
        return error;
    if (efi_pci_serves(function))
        return efi_pci_read32(function, offset, value);
    select_by_port(function->address, offset);
    *value = port_read32(PORT_DATA);
    return OK;
}

/* A read has just worked, so one of the three routes is there. */
static enum error write_command(const struct platform *platform,
                                const struct pci_function *function, uint16_t value)
{
    vaddr_t space;

    if (ecam_locate(platform, function->address, &space) == OK) {
        mmio_write16(vaddr_add(space, PCI_COMMAND), value);
        return OK;
    }
    if (efi_pci_serves(function))
        return efi_pci_write16(function, PCI_COMMAND, value);
    select_by_port(function->address, PCI_COMMAND);
    port_write16(PORT_DATA, value);
    return OK;
}

enum error pci_config_change_command(const struct platform *platform,
                                     const struct pci_function *function, uint16_t set,
                                     uint16_t clear)
{
    uint32_t word;

    TRY(pci_config_read32(platform, function, PCI_COMMAND, &word));
    if (word == UINT32_MAX)
        return ERR_DEVICE;

    uint16_t wanted = (word | set) & ~clear;
    if (wanted == (uint16_t)word)
        return OK;
    TRY(write_command(platform, function, wanted));
    TRY(pci_config_read32(platform, function, PCI_COMMAND, &word));
    return word == UINT32_MAX || (word ^ wanted) & (set | clear) ? ERR_DEVICE : OK;
}

/* A bridge leads to a higher bus than its own, so a walk up the tree always ends. */
const struct pci_function *pci_parent(const struct platform *platform,
                                      const struct pci_function *function)
{
    for (size_t i = 0; i < platform->function_count; i++) {
        const struct pci_function *bridge = &platform->functions[i];
        struct pci_bridge_buses buses;

        if (bridge->address.segment == function->address.segment &&
            bridge->address.bus < function->address.bus && pci_bridge_buses(bridge, &buses) == OK &&
            buses.secondary == function->address.bus)
            return bridge;
    }
    return NULL;
}
