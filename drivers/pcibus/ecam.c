#include "drivers/pcibus/ecam.h"

#include <string.h>

#include "arch/io.h"

#define BUS_SHIFT 20
#define DEVICE_SHIFT 15
#define FUNCTION_SHIFT 12

struct phys_range ecam_range(const struct ecam_window *window)
{
    return (struct phys_range){paddr_add(window->base, (uint64_t)window->first_bus << BUS_SHIFT),
                               (uint64_t)(window->last_bus - window->first_bus + 1) << BUS_SHIFT};
}

bool ecam_is_trusted(const struct platform *platform)
{
    /* The start of an MCFG's OEM ID and table ID. Altra takes dword reads, so it is not here. */
    static const char quirks[][sizeof(platform->mcfg_oem) + 1] = {
        "AMAZONGRAVITON", "APM   XGENE", "CAVIUMTHUNDERX", "HISI  HIP05",
        "HISI  HIP06",    "HISI  HIP07", "NVIDIATEGRA194", "QCOM  QDF2432",
    };

    for (size_t i = 0; i < COUNT_OF(quirks); i++) {
        if (memcmp(platform->mcfg_oem, quirks[i], strlen(quirks[i])) == 0)
            return false;
    }
    return true;
}

enum error ecam_locate(const struct platform *platform, struct pci_address address, vaddr_t *space)
{
    /* Functions are mostly visited in order, so the search starts where the last one ended. */
    static size_t latest;

    if (!ecam_is_trusted(platform))
        return ERR_NOT_FOUND;
    for (size_t i = 0; i < platform->ecam_count; i++) {
        const struct ecam_window *window = &platform->ecam[(latest + i) % platform->ecam_count];

        if (window->segment != address.segment || address.bus < window->first_bus ||
            address.bus > window->last_bus)
            continue;
        latest = (size_t)(window - platform->ecam);
        *space = vaddr(window->base.value + ((uint64_t)address.bus << BUS_SHIFT) +
                       ((uint64_t)address.device << DEVICE_SHIFT) +
                       ((uint64_t)address.function << FUNCTION_SHIFT));
        return OK;
    }
    return ERR_NOT_FOUND;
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
