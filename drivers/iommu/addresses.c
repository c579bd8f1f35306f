#include "drivers/iommu/addresses.h"

/* PCI-to-PCI Bridge Architecture Specification 1.2, 3.2.5.8 to 3.2.5.10. */
#define MEMORY_WINDOW 0x20
#define PREFETCH_WINDOW 0x24
#define PREFETCH_UPPER_BASE 0x28
#define PREFETCH_UPPER_LIMIT 0x2c

/* A PC takes a write here for an interrupt. */
static const struct phys_range interrupts = {{0xfee00000}, MIB};

static struct phys_range bridge_window(const struct pci_function *bridge, size_t offset)
{
    uint64_t both = pci_config_u32(bridge, offset);
    uint64_t first = bit_field(both, 15, 4) * MIB;
    uint64_t last = bit_field(both, 31, 20) * MIB;

    if (offset == PREFETCH_WINDOW) {
        first |= (uint64_t)pci_config_u32(bridge, PREFETCH_UPPER_BASE) << 32;
        last |= (uint64_t)pci_config_u32(bridge, PREFETCH_UPPER_LIMIT) << 32;
    }
    return (struct phys_range){paddr(first), first <= last ? last - first + MIB : 0};
}

static struct phys_range decoded_by(const struct pci_function *function, struct phys_range range)
{
    struct phys_range decoded[PCI_BAR_COUNT + 2] = {0};

    for (size_t i = 0; i < PCI_BAR_COUNT; i++) {
        const struct pci_bar *bar = &function->bars[i];

        if (bar->kind != PCI_BAR_IO)
            decoded[i] = (struct phys_range){paddr(bar->bus_address), bar->cpu.bytes};
    }
    if (function->header_type == PCI_HEADER_BRIDGE) {
        decoded[PCI_BAR_COUNT] = bridge_window(function, MEMORY_WINDOW);
        decoded[PCI_BAR_COUNT + 1] = bridge_window(function, PREFETCH_WINDOW);
    }
    for (size_t i = 0; i < COUNT_OF(decoded); i++) {
        if (phys_range_overlaps(decoded[i], range))
            return decoded[i];
    }
    return (struct phys_range){0};
}

struct phys_range bus_obstacle(const struct platform *platform, uint16_t segment,
                               struct phys_range range)
{
    struct phys_range found = {0};

    if (phys_range_overlaps(interrupts, range))
        return interrupts;
    for (size_t i = 0; i < platform->dma.scope_count; i++) {
        if (phys_range_overlaps(platform->dma.scopes[i].reserved, range))
            return platform->dma.scopes[i].reserved;
    }
    for (size_t i = 0; i < platform->function_count && !found.bytes; i++) {
        if (platform->functions[i].address.segment == segment)
            found = decoded_by(&platform->functions[i], range);
    }
    return found;
}
