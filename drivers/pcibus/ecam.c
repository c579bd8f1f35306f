#include "drivers/pcibus/ecam.h"

#include "arch/io.h"

#define BUS_SHIFT 20
#define DEVICE_SHIFT 15
#define FUNCTION_SHIFT 12

struct phys_range ecam_range(const struct ecam_window *window)
{
    return (struct phys_range){paddr_add(window->base, (uint64_t)window->first_bus << BUS_SHIFT),
                               (uint64_t)(window->last_bus - window->first_bus + 1) << BUS_SHIFT};
}

const struct ecam_window *ecam_window_of(const struct platform *platform,
                                         struct pci_address address)
{
    /* Functions are mostly visited in order, so the search starts where the last one ended. */
    static size_t latest;

    if (platform->ecam_quirk)
        return NULL;
    for (size_t i = 0; i < platform->ecam_count; i++) {
        const struct ecam_window *window = &platform->ecam[(latest + i) % platform->ecam_count];

        if (window->segment != address.segment || address.bus < window->first_bus ||
            address.bus > window->last_bus)
            continue;
        latest = (size_t)(window - platform->ecam);
        return window;
    }
    return NULL;
}

enum error ecam_locate(const struct platform *platform, struct pci_address address, vaddr_t *space)
{
    const struct ecam_window *window = ecam_window_of(platform, address);

    if (!window)
        return ERR_NOT_FOUND;
    *space = vaddr(window->base.value + ((uint64_t)address.bus << BUS_SHIFT) +
                   ((uint64_t)address.device << DEVICE_SHIFT) +
                   ((uint64_t)address.function << FUNCTION_SHIFT));
    return OK;
}

enum error ecam_read32(const struct platform *platform, struct pci_address address, size_t offset,
                       uint32_t *value)
{
    vaddr_t space;

    if (offset >= PCI_CONFIG_BYTES || !is_aligned(offset, sizeof(*value)))
        return ERR_INVALID;
    TRY(ecam_locate(platform, address, &space));
    *value = mmio_read32(vaddr_add(space, offset));
    return OK;
}
