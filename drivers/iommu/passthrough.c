/*
 * Passthrough for the other devices behind a unit. Firmware may still be using them, as it does USB
 * controllers and displays, so their DMA stays untranslated and still reaches their reserved
 * regions.
 */
#include "drivers/iommu/unit.h"
#include "drivers/pci/express.h"

#define FUNCTIONS_PER_DEVICE 8

/* A bridge to conventional PCI replaces the requester ID of the devices below it. */
static bool takes_ownership(const struct pci_function *bridge)
{
    struct pci_express express;

    return pci_express_read(bridge, &express) != OK || express.type == PCI_PORT_TO_PCI;
}

static enum error pass_stream(struct iommu_unit *unit, uint64_t stream)
{
    /* The context table covers every stream ID that the unit can see. */
    return stream < unit->shape.objects ? unit_set_context(unit, (uint32_t)stream, NULL) : OK;
}

/* Another function number of the same device, which firmware's tables need not mention. */
static struct dma_route sibling(const struct platform *platform, const struct dma_route *route,
                                unsigned distance)
{
    struct dma_route other = dma_route_find(platform, route->segment, route->requester ^ distance);

    if (route->iommu && route->iommu->kind == IOMMU_VTD &&
        !dma_function(platform, other.segment, other.requester))
        other.iommu = route->iommu;
    return other;
}

/* Covers all function numbers: some devices hide functions, or use numbers that they lack. */
static enum error pass_device(struct iommu_unit *unit, uint16_t segment, uint16_t requester)
{
    struct dma_route route = dma_route_find(unit->platform, segment, requester);

    for (unsigned i = 0; i < FUNCTIONS_PER_DEVICE && route.iommu == unit->spec; i++) {
        struct dma_route other = sibling(unit->platform, &route, i);

        if (other.iommu == unit->spec)
            TRY(pass_stream(unit, other.stream));
    }
    return OK;
}

static enum error pass_scope(struct iommu_unit *unit, const struct dma_scope *scope)
{
    uint16_t requester;

    if (dma_scope_follow(unit->platform, scope, &requester))
        return pass_device(unit, scope->segment, requester);
    if (scope->kind != DMA_SCOPE_STREAMS || &unit->platform->dma.iommus[scope->iommu] != unit->spec)
        return OK;
    for (uint64_t stream = scope->first; stream <= min_u64(scope->last, unit->shape.objects);
         stream++)
        TRY(pass_stream(unit, stream));
    return OK;
}

static bool serves_segment(const struct platform *platform, const struct iommu_spec *spec,
                           uint16_t segment)
{
    for (size_t i = 0; i < platform->dma.scope_count; i++) {
        const struct dma_scope *scope = &platform->dma.scopes[i];

        if (scope->iommu == (size_t)(spec - platform->dma.iommus) &&
            (scope->segment == segment || scope->kind == DMA_SCOPE_STREAMS))
            return true;
    }
    return false;
}

/*
 * Skips, from `index` on, the functions of segments that the unit does not serve. That saves
 * finding their routes, which is slow.
 */
static size_t next_served(const struct platform *platform, const struct iommu_spec *spec,
                          size_t index)
{
    for (bool served = true; index < platform->function_count; index++) {
        uint16_t segment = platform->functions[index].address.segment;

        if (index == 0 || segment != platform->functions[index - 1].address.segment)
            served = serves_segment(platform, spec, segment);
        if (served)
            break;
    }
    return index;
}

enum error passthrough_set_up(struct iommu_unit *unit)
{
    const struct platform *platform = unit->platform;

    for (size_t i = 0; (i = next_served(platform, unit->spec, i)) < platform->function_count; i++) {
        const struct pci_function *function = &platform->functions[i];
        struct pci_bridge_buses buses;

        TRY(pass_device(unit, function->address.segment, dma_requester(function->address)));
        if (pci_bridge_buses(function, &buses) == OK && takes_ownership(function))
            TRY(pass_device(unit, function->address.segment, buses.secondary << 8));
    }
    for (size_t i = 0; i < platform->dma.scope_count; i++)
        TRY(pass_scope(unit, &platform->dma.scopes[i]));
    return OK;
}

static bool has_reserved_region(const struct platform *platform, const struct dma_route *route)
{
    for (size_t i = 0; i < platform->dma.scope_count; i++) {
        if (platform->dma.scopes[i].reserved.bytes &&
            dma_scope_has(platform, &platform->dma.scopes[i], route))
            return true;
    }
    return false;
}

/* An alias in passthrough would treat the domain's bus addresses as physical ones. */
enum error passthrough_block_aliases(struct iommu_unit *unit, const struct dma_route *route)
{
    const struct platform *platform = unit->platform;

    for (unsigned i = 1; i < FUNCTIONS_PER_DEVICE; i++) {
        struct dma_route alias = sibling(platform, route, i);

        if (!dma_function(platform, alias.segment, alias.requester) &&
            !has_reserved_region(platform, &alias) && alias.iommu == unit->spec &&
            !passthrough_shares_stream(platform, &alias))
            TRY(unit_clear_context(unit, alias.stream));
    }
    return OK;
}

bool passthrough_shares_stream(const struct platform *platform, const struct dma_route *route)
{
    const struct pci_function *own = dma_function(platform, route->segment, route->requester);

    for (const struct pci_function *above = own; above && (above = above->parent);) {
        if (takes_ownership(above))
            return true;
    }
    for (size_t i = 0; (i = next_served(platform, route->iommu, i)) < platform->function_count;
         i++) {
        struct pci_address address = platform->functions[i].address;
        struct dma_route other = dma_route_find(platform, address.segment, dma_requester(address));

        if (&platform->functions[i] != own && other.iommu == route->iommu &&
            other.stream == route->stream)
            return true;
    }
    return false;
}
