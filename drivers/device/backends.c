#include "drivers/device/backends.h"

#include "drivers/console/log.h"
#include "mm/dma_direct.h"

/* Allocates frames, at the bus addresses that the root complex's inbound window gives them. */
static enum error alloc_inbound(struct dma_domain *domain, uint64_t bytes, uint64_t alignment,
                                struct dma_buffer *buffer)
{
    const struct device_claim *claim =
        (struct device_claim *)((char *)domain - offsetof(struct device_claim, direct));

    TRY(dma_direct_domain().alloc(domain, bytes, alignment, buffer));
    if (dma_route_translate(&claim->iommu.route, bytes, &buffer->bus) &&
        is_aligned(buffer->bus, alignment))
        return OK;
    log_note("%s: its root complex does not reach the RAM at %p", claim->device.name, buffer->cpu);
    TRY(domain->free(domain, buffer));
    return ERR_RANGE;
}

static enum error route_untranslated(struct device_claim *claim)
{
    if (iommu_is_in_the_way(claim->platform, &claim->iommu.route)) {
        log_note("%s: firmware left an IOMMU translating or blocking, so DMA could go anywhere",
                 claim->device.name);
        return ERR_UNSUPPORTED;
    }
    if (claim->iommu.route.coherent)
        claim->direct = dma_direct_domain_for(true);
    claim->direct.alloc = alloc_inbound;
    return OK;
}

/* Firmware has no protocol for a function that Plumb found by itself, and so no part in these. */
static enum error take_from_firmware(struct device_claim *claim)
{
    const struct pci_function *function = claim->device.function;

    return pci_is_direct(function) ? OK : efi_device_take(&claim->firmware, function);
}

static enum error route_through_firmware(struct device_claim *claim)
{
    const struct pci_function *function = claim->device.function;

    if (pci_is_direct(function)) {
        claim->iommu.route = dma_route_find(claim->platform, function->address.segment,
                                            dma_requester(function->address));
        return route_untranslated(claim);
    }
    claim->device.dma = &claim->firmware.dma;
    return OK;
}

static enum error allow_through_firmware(struct device_claim *claim)
{
    return pci_is_direct(claim->device.function) ? OK : efi_device_allow_dma(&claim->firmware);
}

static enum error give_to_firmware(struct device_claim *claim)
{
    return pci_is_direct(claim->device.function) ? OK : efi_device_give_back(&claim->firmware);
}

const struct device_backend device_backend_firmware = {
    .take = take_from_firmware,
    .route_dma = route_through_firmware,
    .allow_dma = allow_through_firmware,
    .give_back = give_to_firmware,
    .why_no_iommu = "firmware keeps the IOMMUs without --takeover",
};

static enum error route_dma(struct device_claim *claim)
{
    enum error error = iommu_open(&claim->iommu, claim->platform, claim->device.function);

    if (error == OK)
        claim->device.dma = &claim->iommu.dma;
    if (!claim->iommu.unavailable.text[0])
        return error;
    if (claim->iommu.route.iommu)
        log_note("%s: its DMA is not translated: %s", claim->device.name,
                 claim->iommu.unavailable.text);
    return route_untranslated(claim);
}

static enum error nobody_to_ask(struct device_claim *claim)
{
    (void)claim;
    return OK;
}

const struct device_backend device_backend_native = {
    .take = nobody_to_ask,
    .route_dma = route_dma,
    .allow_dma = nobody_to_ask,
    .give_back = nobody_to_ask,
};
