#include "drivers/iommu/addresses.h"

#include "drivers/pci/resources.h"

/* On a PC, a write to this range is an interrupt message. */
static const struct phys_range interrupts = {{0xfee00000}, MIB};

static struct phys_range bridge_window(const struct pci_function *function,
                                       enum pci_window_kind kind)
{
    struct pci_span window;

    if (!pci_window_read(function, kind, &window))
        return (struct phys_range){0};
    return (struct phys_range){paddr(window.first), window.last - window.first + 1};
}

static struct phys_range decoded_by(const struct pci_function *function, struct phys_range range)
{
    struct phys_range decoded[PCI_BAR_COUNT + 2] = {0};

    for (size_t i = 0; i < PCI_BAR_COUNT; i++) {
        const struct pci_bar *bar = &function->bars[i];

        if (bar->kind != PCI_BAR_IO)
            decoded[i] = (struct phys_range){paddr(bar->bus_address), pci_bar_extent(bar).bytes};
    }
    decoded[PCI_BAR_COUNT] = bridge_window(function, PCI_WINDOW_MEMORY);
    decoded[PCI_BAR_COUNT + 1] = bridge_window(function, PCI_WINDOW_PREFETCHABLE);
    for (size_t i = 0; i < COUNT_OF(decoded); i++) {
        if (phys_range_overlaps(decoded[i], range))
            return decoded[i];
    }
    return (struct phys_range){0};
}

struct phys_range bus_conflict(const struct platform *platform, uint16_t segment,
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
