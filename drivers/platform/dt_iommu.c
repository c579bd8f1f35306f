/* A device tree's SMMUs, by the generic `iommus` and PCI `iommu-map` bindings. */
#include "drivers/platform/dt_iommu.h"

#include <stdlib.h>

#include "arch/lib/sort.h"
#include "drivers/console/log.h"
#include "drivers/platform/builder.h"

/* An entry of iommu-map is a requester ID, a phandle, the IOMMU's own cells and a length. */
#define MAP_FIXED_CELLS 3
#define PCI_ADDRESS_CELLS 3

struct link {
    uint32_t phandle;
    const struct dt_node *node;
    /* Looked up once: a node with many properties may be referred to many times. */
    bool is_iommu, followed;
    size_t index, cells;
};

/* The nodes that can be referred to, sorted. */
struct links {
    struct link *items;
    size_t count;
};

/* Those that share the programming model of versions 1 and 2. */
static const char *const old_smmu_models[] = {"arm,smmu-v1",     "arm,smmu-v2",  "arm,mmu-400",
                                              "arm,mmu-401",     "arm,mmu-500",  "cavium,smmu-v2",
                                              "nvidia,smmu-500", "qcom,smmu-v2", NULL};

static uint32_t cell(struct span value, size_t index)
{
    return (uint32_t)span_be(value, index * DT_CELL_BYTES, DT_CELL_BYTES);
}

/* A device inherits coherence from its buses. */
static bool is_coherent(const struct dt_node *node)
{
    while (node && !dt_property(node, "dma-noncoherent").data) {
        if (dt_property(node, "dma-coherent").data)
            return true;
        node = node->parent;
    }
    return false;
}

/* Finds or adds the SMMU that the node describes, if it is one. */
static enum error parse_smmu(struct platform *platform, const struct dt_node *node, size_t *index)
{
    struct iommu_spec unit = {.kind = IOMMU_SMMU_V2};

    *index = DMA_NO_IOMMU;
    if (dt_has_string(node, "compatible", "arm,smmu-v3"))
        unit.kind = IOMMU_SMMU_V3;
    else if (!dt_is_compatible(node, old_smmu_models))
        return OK;
    if (!dt_is_enabled(node))
        return OK;
    if (!dt_cpu_reg(node, 0, &unit.registers))
        return ERR_MALFORMED;
    if (unit.kind == IOMMU_SMMU_V3)
        unit.registers.bytes = dt_property(node, "cavium,cn9900-broken-page1-regspace").data
                                   ? SMMU_PAGE_BYTES
                                   : 2 * SMMU_PAGE_BYTES;
    unit.coherent = is_coherent(node);
    return platform_add_iommu(platform, unit, index);
}

static int by_phandle(const void *left, const void *right)
{
    const struct link *a = left, *b = right;

    return (a->phandle > b->phandle) - (a->phandle < b->phandle);
}

static struct link *find_link(const struct links *links, uint32_t phandle)
{
    return bsearch(&(struct link){.phandle = phandle}, links->items, links->count,
                   sizeof(struct link), by_phandle);
}

static enum error follow(struct platform *platform, const struct links *links, uint32_t phandle,
                         size_t *index, size_t *cells)
{
    struct link *link = find_link(links, phandle);

    if (!link)
        return ERR_MALFORMED;
    if (!link->followed) {
        TRY(parse_smmu(platform, link->node, &link->index));
        link->followed = true;
    }
    *index = link->index;
    *cells = link->cells;
    return OK;
}

static enum error parse_master(struct platform *platform, const struct links *links,
                               struct span list)
{
    for (size_t at = 0, cells = 0; at < list.bytes / DT_CELL_BYTES; at += 1 + cells) {
        struct dma_scope scope = {.first = cell(list, at + 1), .last = cell(list, at + 1)};

        TRY(follow(platform, links, cell(list, at), &scope.iommu, &cells));
        if (scope.iommu != DMA_NO_IOMMU)
            TRY(platform_add_dma_scope(platform, scope));
    }
    return OK;
}

/* The largest window is the one for RAM; others lead to interrupt controllers and the like. */
static void parse_inbound(const struct dt_node *host, struct dma_scope *scope)
{
    struct span ranges = dt_property(host, "dma-ranges");
    size_t ram_at = PCI_ADDRESS_CELLS * (size_t)DT_CELL_BYTES;
    size_t size_at = ram_at + host->parent->address_cells * (size_t)DT_CELL_BYTES;
    uint64_t end = 1;

    for (; ranges.bytes; ranges = span_from(ranges, size_at + sizeof(uint64_t))) {
        struct dma_inbound window = {
            {paddr(span_be(ranges, ram_at, size_at - ram_at)), span_be(ranges, size_at, 8)},
            span_be(ranges, DT_CELL_BYTES, 8)};

        end = max_u64(end, window.bus + window.ram.bytes);
        if (window.ram.bytes > scope->inbound.ram.bytes)
            scope->inbound = window;
    }
    /* The address bits that the highest window covers in full, or 0 if the host has none. */
    scope->address_bits = (uint8_t)(bits_to_hold(end) - 1);
}

/* Older trees give one cell to each entry of iommu-map, whatever #iommu-cells says. */
static bool obeys_iommu_cells(const struct links *links, struct span map)
{
    size_t at = 0, end = map.bytes / DT_CELL_BYTES;

    while (at < end) {
        const struct link *link = find_link(links, cell(map, at + 1));

        if (!link || !link->is_iommu || !cell(map, at + 2 + link->cells))
            return false;
        at += MAP_FIXED_CELLS + link->cells;
    }
    return true;
}

static enum error parse_host(struct platform *platform, const struct links *links,
                             const struct dt_node *host, uint32_t ordinal)
{
    struct span map = dt_property(host, "iommu-map");
    struct dma_scope scope = {.kind = DMA_SCOPE_SEGMENT,
                              .segment = (uint16_t)dt_u32(host, "linux,pci-domain", ordinal),
                              .mask = dt_u32(host, "iommu-map-mask", UINT16_MAX),
                              .iommu = DMA_NO_IOMMU,
                              .coherent = is_coherent(host)};
    bool has_true_cells = obeys_iommu_cells(links, map);

    parse_inbound(host, &scope);
    TRY(platform_add_dma_scope(platform, scope));
    scope.kind = DMA_SCOPE_IDS;
    for (size_t at = 0, cells = 0; at < map.bytes / DT_CELL_BYTES; at += MAP_FIXED_CELLS + cells) {
        TRY(follow(platform, links, cell(map, at + 1), &scope.iommu, &cells));
        cells = has_true_cells ? cells : 1;

        uint64_t count = cell(map, at + 2 + cells);
        if (!count)
            return ERR_MALFORMED;
        scope.first = cell(map, at);
        scope.last = (uint32_t)min_u64(scope.first + count - 1, UINT32_MAX);
        scope.first_stream = cells ? cell(map, at + 2) : 0;
        TRY(platform_add_dma_scope(platform, scope));
    }
    return OK;
}

static enum error parse_nodes(struct platform *platform, const struct dt_tree *tree,
                              const struct links *links)
{
    uint32_t hosts = 0;
    size_t index;
    bool noted = false;

    for (const struct dt_node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
        TRY(parse_smmu(platform, node, &index));
        if (!noted && index == DMA_NO_IOMMU && dt_property(node, "#iommu-cells").data &&
            dt_is_enabled(node)) {
            log_note("device tree: IOMMUs that are no SMMUs are left alone, such as %.32s (%.40s)",
                     node->name, dt_model(node));
            noted = true;
        }
        /* Disabled nodes count too: firmware may have left the device doing DMA. */
        TRY(parse_master(platform, links, dt_property(node, "iommus")));
        if (node->parent && dt_has_string(node, "device_type", "pci") &&
            !dt_has_string(node->parent, "device_type", "pci") && dt_is_enabled(node))
            TRY(parse_host(platform, links, node, hosts++));
    }
    return OK;
}

enum error dt_parse_iommus(struct platform *platform, const struct dt_tree *tree)
{
    struct links links = {calloc(tree->count, sizeof(*links.items)), 0};

    if (!links.items)
        return ERR_NO_MEMORY;
    for (size_t i = 0; i < tree->count; i++) {
        uint32_t phandle = dt_u32(&tree->nodes[i], "phandle", 0);

        if (phandle)
            links.items[links.count++] =
                (struct link){phandle, &tree->nodes[i],
                              .is_iommu = dt_property(&tree->nodes[i], "#iommu-cells").data,
                              .cells = dt_u32(&tree->nodes[i], "#iommu-cells", 1)};
    }
    sort(links.items, links.count, sizeof(*links.items), by_phandle);

    enum error error = parse_nodes(platform, tree, &links);
    free(links.items);
    return platform_end_dma_map(platform, error);
}
