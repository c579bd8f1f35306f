#include "drivers/pcibus/config.h"

#include "arch/cpu.h"
#include "arch/io.h"
#include "drivers/console/log.h"
#include "drivers/pcibus/ecam.h"
#include "drivers/pcibus/efi_pci.h"

/* PCI Local Bus Specification 3.0, 3.2.2.3.2. */
#define PORT_ADDRESS 0xcf8
#define PORT_DATA 0xcfc
#define PORT_ENABLE 0x80000000U
#define PORT_REACH_BYTES 256

enum route {
    ROUTE_NONE,
    ROUTE_ECAM,
    ROUTE_FIRMWARE,
    ROUTE_PORTS,
};

static uint32_t transfer_by_port(struct pci_address address, size_t offset, unsigned bytes,
                                 bool writes, uint32_t value)
{
    uint16_t port = PORT_DATA + offset % 4;
    /* A timer event of firmware's could select another function in between. */
    uint64_t irq_state = cpu_irq_mask();

    port_write32(PORT_ADDRESS, PORT_ENABLE | address.bus << 16 | address.device << 11 |
                                   address.function << 8 | (uint32_t)align_down(offset, 4));
    if (!writes)
        value = bytes == 1 ? port_read8(port) : bytes == 2 ? port_read16(port) : port_read32(port);
    else if (bytes == 1)
        port_write8(port, (uint8_t)value);
    else if (bytes == 2)
        port_write16(port, (uint16_t)value);
    else
        port_write32(port, value);
    cpu_irq_restore(irq_state);
    return value;
}

uint32_t pci_ports_read32(struct pci_address address, size_t offset)
{
    return transfer_by_port(address, offset, sizeof(uint32_t), false, 0);
}

static enum route route_without_ecam(const struct pci_function *function, size_t offset)
{
    if (offset >= function->config_bytes)
        return ROUTE_NONE;
    if (efi_pci_serves(function))
        return ROUTE_FIRMWARE;
    return CPU_HAS_PORTS && function->address.segment == 0 && offset < PORT_REACH_BYTES
               ? ROUTE_PORTS
               : ROUTE_NONE;
}

static enum route described_route(const struct platform *platform,
                                  const struct pci_function *function, size_t offset)
{
    vaddr_t space;

    if (offset >= pci_config_limit(function))
        return ROUTE_NONE;
    return ecam_locate(platform, function->address, &space) == OK
               ? ROUTE_ECAM
               : route_without_ecam(function, offset);
}

const char *pci_config_route(const struct platform *platform, const struct pci_function *function)
{
    static const char *const names[] = {NULL, "ECAM", "firmware", "ports"};

    return names[described_route(platform, function, PCI_IDS)];
}

bool pci_config_reaches(const struct platform *platform, const struct pci_function *function,
                        size_t offset)
{
    return described_route(platform, function, offset) != ROUTE_NONE;
}

static bool ecam_agrees(const struct platform *platform, const struct pci_function *function,
                        size_t offset)
{
    uint32_t value;

    return ecam_read32(platform, function->address, offset, &value) == OK &&
           value == pci_config_u32(function, offset);
}

bool pci_config_has_ecam(const struct platform *platform, const struct pci_function *function)
{
    return ecam_agrees(platform, function, PCI_IDS) &&
           ecam_agrees(platform, function, PCI_REVISION_AND_CLASS);
}

/* A window that is not quite ECAM may lead to another function, or to no configuration space. */
static enum error choose_route(const struct platform *platform, const struct pci_function *function,
                               size_t offset, enum route *route)
{
    static bool noted;

    *route = described_route(platform, function, offset);
    if (*route == ROUTE_ECAM && !pci_config_has_ecam(platform, function)) {
        if (!noted)
            log_note(PCI_ADDRESS_FORMAT ": ECAM does not show what firmware found, so it is not "
                                        "used for such functions",
                     PCI_ADDRESS_ARGS(function->address));
        noted = true;
        if (route_without_ecam(function, PCI_IDS) == ROUTE_NONE)
            return ERR_DEVICE;
        *route = route_without_ecam(function, offset);
    }
    return *route == ROUTE_NONE ? ERR_NOT_FOUND : OK;
}

enum error pci_config_open(const struct platform *platform, const struct pci_function *function,
                           size_t offset, struct pci_config_route *opened)
{
    enum route route;

    TRY(choose_route(platform, function, offset, &route));
    *opened = (struct pci_config_route){function, .by_firmware = route == ROUTE_FIRMWARE};
    return route == ROUTE_ECAM ? ecam_locate(platform, function->address, &opened->space) : OK;
}

enum error pci_config_transfer(const struct pci_config_route *route, size_t offset, unsigned bytes,
                               bool writes, uint32_t *value)
{
    if (!writes)
        *value = 0;
    if (route->by_firmware)
        return efi_pci_transfer(route->function, offset, bytes, writes, value);
    if (!route->space.value)
        *value = transfer_by_port(route->function->address, offset, bytes, writes, *value);
    else if (writes)
        mmio_write(vaddr_add(route->space, offset), bytes, *value);
    else
        *value = (uint32_t)mmio_read(vaddr_add(route->space, offset), bytes);
    return OK;
}

static enum error transfer_once(const struct platform *platform,
                                const struct pci_function *function, size_t offset, unsigned bytes,
                                bool writes, uint32_t *value)
{
    struct pci_config_route route;

    TRY(pci_config_open(platform, function, offset, &route));
    return pci_config_transfer(&route, offset, bytes, writes, value);
}

enum error pci_config_read32(const struct platform *platform, const struct pci_function *function,
                             size_t offset, uint32_t *value)
{
    return transfer_once(platform, function, offset, sizeof(*value), false, value);
}

enum error pci_config_write32(const struct platform *platform, const struct pci_function *function,
                              size_t offset, uint32_t value)
{
    return transfer_once(platform, function, offset, sizeof(value), true, &value);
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
    TRY(transfer_once(platform, function, PCI_COMMAND, sizeof(wanted), true, &(uint32_t){wanted}));
    TRY(pci_config_read32(platform, function, PCI_COMMAND, &word));
    return word == UINT32_MAX || (word ^ wanted) & (set | clear) ? ERR_DEVICE : OK;
}
