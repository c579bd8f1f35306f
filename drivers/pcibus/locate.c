#include "drivers/pcibus/locate.h"

#include "arch/cpu.h"
#include "drivers/pci/resources.h"

#define CLASS_SUBTRACTIVE_BRIDGE 0x060401
#define MOST_IO_BAR_BYTES 256

/* From here to 4 GiB a PC has its interrupt controllers and its firmware. */
#define PC_DEVICES_END UINT64_C(0xfec00000)
#define PC_ADDRESS_END BIT(52)

static const enum pci_window_kind memory_windows[] = {PCI_WINDOW_MEMORY, PCI_WINDOW_PREFETCHABLE};

bool pci_aperture_serves(const struct pci_aperture *aperture, const struct pci_function *function)
{
    while (function->parent)
        function = function->parent;
    return aperture->segment == function->address.segment &&
           function->address.bus >= aperture->first_bus &&
           function->address.bus <= aperture->last_bus;
}

bool pci_are_neighbours(const struct pci_function *one, const struct pci_function *other)
{
    return one->parent == other->parent && one->address.segment == other->address.segment;
}

/* Each of these gives how many bytes there is room for from that bus address on. */
static uint64_t room_in_bridge(const struct pci_function *bridge, uint64_t address)
{
    struct pci_span window;

    for (size_t i = 0; i < COUNT_OF(memory_windows); i++) {
        if (pci_window_read(bridge, memory_windows[i], &window) && window.first <= address &&
            address <= window.last)
            return window.last - address + 1;
    }
    return bridge->class_code == CLASS_SUBTRACTIVE_BRIDGE ? UINT64_MAX : 0;
}

static uint64_t room_before(const struct pci_function *neighbour, uint64_t address)
{
    uint64_t room = UINT64_MAX;
    struct pci_span window;

    for (size_t i = 0; i < PCI_BAR_COUNT; i++) {
        const struct pci_bar *bar = &neighbour->bars[i];

        if (pci_bar_is_memory(bar) && bar->bus_address > address)
            room = min_u64(room, bar->bus_address - address);
    }
    for (size_t i = 0; i < COUNT_OF(memory_windows); i++) {
        if (pci_window_read(neighbour, memory_windows[i], &window) && window.first > address)
            room = min_u64(room, window.first - address);
    }
    return room;
}

/* Also translates the address. */
static uint64_t room_in_host(const struct platform *platform, const struct pci_function *function,
                             struct pci_bar *bar)
{
    uint64_t address = bar->bus_address;
    bool is_described = false;

    for (size_t i = 0; i < platform->aperture_count; i++) {
        const struct pci_aperture *aperture = &platform->apertures[i];
        uint64_t offset = address - aperture->bus_address;

        if (!pci_aperture_serves(aperture, function))
            continue;
        is_described = true;
        if (offset < aperture->cpu.bytes) {
            bar->cpu.base = paddr_add(aperture->cpu.base, offset);
            return aperture->cpu.bytes - offset;
        }
    }
    bar->untranslated = !is_described && !CPU_HAS_PORTS;
    if (!CPU_HAS_PORTS)
        return 0;

    /* A PC's host bridges do not translate. */
    uint64_t end = address < 4 * GIB ? PC_DEVICES_END : PC_ADDRESS_END;
    bar->cpu.base = paddr(address);
    return address < end ? end - address : 0;
}

static uint64_t find_room(const struct platform *platform, const struct pci_function *function,
                          struct pci_bar *bar)
{
    uint64_t address = bar->bus_address;
    uint64_t room = address & -address; /* a BAR is aligned to its size */

    for (const struct pci_function *bridge = function->parent; bridge; bridge = bridge->parent)
        room = min_u64(room, room_in_bridge(bridge, address));
    for (size_t i = 0; i < platform->function_count && room; i++) {
        if (pci_are_neighbours(function, &platform->functions[i]))
            room = min_u64(room, room_before(&platform->functions[i], address));
    }
    return room ? min_u64(room, room_in_host(platform, function, bar)) : 0;
}

static void locate(const struct platform *platform, const struct pci_function *function,
                   struct pci_bar *bar)
{
    uint64_t room = 0;

    bar->untranslated = false;
    if (pci_bar_is_memory(bar)) {
        room = find_room(platform, function, bar);
    } else if (CPU_HAS_PORTS) {
        bar->cpu.base = paddr(bar->bus_address);
        room = min_u64(bar->bus_address & -bar->bus_address, MOST_IO_BAR_BYTES);
    } else {
        bar->untranslated = bar->bus_address != 0;
    }

    /* U-Boot leaves a BAR that it could not place as sizing left it, at the top of the space. */
    bar->most_bytes = room && bar->sized_bytes <= room ? BIT(bits_to_hold(room) - 1) : 0;
    bar->cpu.bytes = bar->most_bytes ? bar->sized_bytes : 0;
}

void pci_locate_bars(const struct platform *platform)
{
    for (size_t i = 0; i < platform->function_count; i++) {
        struct pci_function *function = &platform->functions[i];

        for (size_t j = 0; j < PCI_BAR_COUNT && pci_is_direct(function); j++)
            locate(platform, function, &function->bars[j]);
    }
}
