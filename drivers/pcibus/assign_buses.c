#include "drivers/console/log.h"
#include "drivers/pci/resources.h"
#include "drivers/pcibus/assign.h"
#include "drivers/pcibus/direct.h"
#include "drivers/pcibus/ecam.h"
#include "drivers/pcibus/scan.h"

#define BUS_NUMBERS 0x18

bool pci_is_unnumbered(const struct pci_function *function)
{
    struct pci_bridge_buses buses;

    return pci_is_direct(function) && function->header_type == PCI_HEADER_BRIDGE &&
           pci_bridge_buses(function, &buses) == OK && buses.secondary == 0;
}

/* The highest bus that the function lies on or leads to. */
static unsigned last_bus_of(const struct pci_function *function)
{
    struct pci_bridge_buses buses = {0};

    if (pci_bridge_buses(function, &buses) != OK || buses.secondary == 0)
        return function->address.bus;
    return (unsigned)max_u64(function->address.bus, buses.subordinate);
}

/* The bus after all that the bridge's neighbours have, or 0 if something else has that one. */
static unsigned find_bus(const struct platform *platform, const struct pci_function *bridge)
{
    const struct ecam_window *window = ecam_window_of(platform, bridge->address);
    unsigned bus = 0;

    for (size_t i = 0; i < platform->function_count; i++) {
        const struct pci_function *other = &platform->functions[i];

        if (other->address.segment == bridge->address.segment &&
            other->address.bus == bridge->address.bus)
            bus = (unsigned)max_u64(bus, last_bus_of(other) + 1);
    }
    if (!window || bus > window->last_bus)
        return 0;

    /* The bridges above must have the bus already, or be free to grow into it. */
    const struct pci_function *owner = bridge->parent;
    while (owner && bus > last_bus_of(owner))
        owner = owner->parent;
    if (!owner)
        return pci_bus_is_known(platform, window->segment, bus) ? 0 : bus;
    for (size_t i = 0; i < platform->function_count; i++) {
        const struct pci_function *other = &platform->functions[i];
        struct pci_bridge_buses buses;

        if (other->parent == owner && pci_bridge_buses(other, &buses) == OK &&
            buses.secondary == bus)
            return 0;
    }
    return bus;
}

static enum error write_buses(struct pci_function *bridge, unsigned secondary, unsigned subordinate)
{
    uint32_t latency = pci_config_u32(bridge, BUS_NUMBERS) & BITS(31, 24);
    uint32_t held = pci_direct_write(
        bridge, BUS_NUMBERS, latency | subordinate << 16 | secondary << 8 | bridge->address.bus);

    /* Some ports keep their primary bus number at 0. */
    if (bit_field(held, 15, 8) == secondary && bit_field(held, 23, 16) == subordinate)
        return OK;
    log_note(PCI_ADDRESS_FORMAT " does not take its bus numbers",
             PCI_ADDRESS_ARGS(bridge->address));
    return ERR_DEVICE;
}

static enum error number(struct platform *platform, struct pci_function *bridge, unsigned bus)
{
    for (const struct pci_function *up = bridge->parent; up; up = up->parent) {
        struct pci_bridge_buses buses;

        TRY(pci_bridge_buses(up, &buses));
        if (buses.subordinate < bus)
            TRY(write_buses(&platform->functions[up - platform->functions], buses.secondary, bus));
    }
    TRY(write_buses(bridge, bus, bus));
    /* As reset leaves them, they would forward the first MiB. */
    pci_direct_close_window(bridge, PCI_WINDOW_MEMORY);
    pci_direct_close_window(bridge, PCI_WINDOW_PREFETCHABLE);
    log_note("--assign-pci: " PCI_ADDRESS_FORMAT " leads to bus %02x",
             PCI_ADDRESS_ARGS(bridge->address), bus);
    return pci_scan_behind(platform, bridge);
}

/* The first on the highest bus, so that a bridge's buses are done before its neighbour's begin. */
static struct pci_function *next_bridge(const struct platform *platform)
{
    struct pci_function *next = NULL;

    for (size_t i = 0; i < platform->function_count; i++) {
        struct pci_function *bridge = &platform->functions[i];

        if (pci_is_unnumbered(bridge) && (!next || bridge->address.bus > next->address.bus) &&
            find_bus(platform, bridge))
            next = bridge;
    }
    return next;
}

enum error pci_assign_buses(struct platform *platform)
{
    for (struct pci_function *bridge; (bridge = next_bridge(platform));)
        TRY(number(platform, bridge, find_bus(platform, bridge)));
    for (size_t i = 0; i < platform->function_count; i++) {
        if (pci_is_unnumbered(&platform->functions[i]))
            log_note("--assign-pci: no bus number is free for " PCI_ADDRESS_FORMAT,
                     PCI_ADDRESS_ARGS(platform->functions[i].address));
    }
    return OK;
}
