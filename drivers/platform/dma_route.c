#include "drivers/platform/dma_route.h"

#include <stdlib.h>

static int by_address(const void *address, const void *function)
{
    return pci_address_compare(*(const struct pci_address *)address,
                               ((const struct pci_function *)function)->address);
}

const struct pci_function *dma_function(const struct platform *platform, uint16_t segment,
                                        uint16_t requester)
{
    struct pci_address address = {segment, requester >> 8, requester >> 3 & 31, requester & 7};

    return platform->function_count
               ? bsearch(&address, platform->functions, platform->function_count,
                         sizeof(*platform->functions), by_address)
               : NULL;
}

/* A bridge that firmware gave no buses leads nowhere. */
static bool buses_below(const struct platform *platform, uint16_t segment, uint16_t requester,
                        struct pci_bridge_buses *buses)
{
    const struct pci_function *bridge = dma_function(platform, segment, requester);

    return bridge && pci_bridge_buses(bridge, buses) == OK && buses->secondary > requester >> 8;
}

bool dma_scope_follow(const struct platform *platform, const struct dma_scope *scope,
                      uint16_t *requester)
{
    struct pci_bridge_buses buses = {.secondary = scope->bus};

    for (size_t i = 0; i < scope->path_length; i++) {
        if (i > 0 && !buses_below(platform, scope->segment, *requester, &buses))
            return false;
        *requester = (uint16_t)(buses.secondary << 8 | scope->path[i]);
    }
    return scope->path_length > 0;
}

static bool is_within(uint32_t value, uint32_t first, uint32_t last)
{
    return value >= first && value <= last;
}

bool dma_scope_has(const struct platform *platform, const struct dma_scope *scope,
                   const struct dma_route *route)
{
    struct pci_bridge_buses buses;
    uint16_t end = 0;

    if (scope->kind == DMA_SCOPE_STREAMS)
        return route->iommu == &platform->dma.iommus[scope->iommu] &&
               is_within(route->stream, scope->first, scope->last);
    if (scope->segment != route->segment)
        return false;
    if (scope->kind == DMA_SCOPE_SEGMENT)
        return true;
    if (scope->kind == DMA_SCOPE_IDS)
        return is_within(route->requester & scope->mask, scope->first, scope->last);
    if (!dma_scope_follow(platform, scope, &end))
        return false;
    return end == route->requester ||
           (scope->kind == DMA_SCOPE_BRIDGE && buses_below(platform, scope->segment, end, &buses) &&
            is_within(route->requester >> 8, buses.secondary, buses.subordinate));
}

/* Many IORTs count one ID too many, so of two ranges that overlap the later one wins. */
static bool is_stronger(const struct dma_scope *scope, const struct dma_scope *other)
{
    return scope->kind != other->kind ? scope->kind > other->kind : scope->first > other->first;
}

struct dma_route dma_route_find(const struct platform *platform, uint16_t segment,
                                uint16_t requester)
{
    struct dma_route route = {segment, requester, .stream = requester, .address_bits = 64};
    const struct dma_scope *best = NULL;

    for (size_t i = 0; i < platform->dma.scope_count; i++) {
        const struct dma_scope *scope = &platform->dma.scopes[i];

        if (!scope->reserved.bytes && (!best || is_stronger(scope, best)) &&
            dma_scope_has(platform, scope, &route))
            best = scope;
    }
    if (!best)
        return route;
    if (best->iommu != DMA_NO_IOMMU)
        route.iommu = &platform->dma.iommus[best->iommu];
    if (best->kind == DMA_SCOPE_IDS)
        route.stream = best->first_stream + ((requester & best->mask) - best->first);
    if (best->address_bits)
        route.address_bits = best->address_bits;
    route.coherent = best->coherent;
    route.inbound = best->inbound;
    return route;
}

bool dma_route_translate(const struct dma_route *route, uint64_t bytes, uint64_t *address)
{
    struct phys_range ram = route->inbound.ram;
    uint64_t offset = *address - ram.base.value;

    if (!ram.bytes)
        return bits_to_hold(*address + bytes - 1) <= route->address_bits;
    *address = route->inbound.bus + offset;
    return offset < ram.bytes && bytes <= ram.bytes - offset;
}
