#include "drivers/device/backends.h"

#include "drivers/console/log.h"
#include "mm/dma_direct.h"

static enum error take_from_firmware(struct device_claim *claim)
{
    return efi_device_take(&claim->firmware, claim->device.function);
}

static enum error route_through_firmware(struct device_claim *claim)
{
    claim->device.dma = &claim->firmware.dma;
    return OK;
}

static enum error allow_through_firmware(struct device_claim *claim)
{
    return efi_device_allow_dma(&claim->firmware);
}

static enum error give_to_firmware(struct device_claim *claim)
{
    return efi_device_give_back(&claim->firmware);
}

const struct device_backend device_backend_firmware = {
    .take = take_from_firmware,
    .route_dma = route_through_firmware,
    .allow_dma = allow_through_firmware,
    .give_back = give_to_firmware,
    .why_no_iommu = "firmware keeps the IOMMUs without --takeover",
};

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
