/* DMAR, IVRS and IORT: the IOMMUs, the devices behind each, and their reserved regions. */
#include "drivers/console/log.h"
#include "drivers/platform/acpi_tables.h"

/* Intel VT-d specification, chapter 8. */
#define DMAR_RECORDS 48
#define DMAR_UNIT 0
#define DMAR_RESERVED 1
#define DMAR_SEGMENT 6
#define DMAR_BASE 8
#define UNIT_FLAGS 4
#define UNIT_INCLUDES_ALL 1
#define UNIT_SIZE 5
#define UNIT_SCOPES 16
#define RESERVED_LAST 16
#define RESERVED_SCOPES 24
#define SCOPE_BRIDGE 2
#define SCOPE_IOAPIC 3
#define SCOPE_HPET 4
#define SCOPE_BUS 5
#define SCOPE_PATH 6

/* AMD I/O Virtualization Technology specification, 5.2. */
#define IVRS_RECORDS 48
#define IVHD_BASE 8
#define IVHD_SEGMENT 16
#define IVHD_BYTES 24
#define AMD_REGISTER_BYTES (16 * KIB)

/* Arm IO Remapping Table, DEN 0049. */
#define IORT_NODE_COUNT 36
#define IORT_NODES 40
#define NODE_MAPPING_COUNT 8
#define NODE_MAPPINGS 12
#define NODE_BYTES 16
#define NODE_NAMED 1
#define NODE_ROOT_COMPLEX 2
#define NODE_SMMU_V2 3
#define NODE_SMMU_V3 4
#define NODE_RESERVED 6
#define ROOT_COHERENT 16
#define ROOT_MEMORY_FLAGS 23
#define ROOT_COHERENT_AND_CACHEABLE 3
#define ROOT_SEGMENT 28
#define ROOT_ADDRESS_BITS 32
#define SMMU_BASE 16
#define SMMU_V2_SPAN 24
#define SMMU_V3_FLAGS 24
#define SMMU_V3_COHERENT 1
#define SMMU_V3_MODEL 40
#define MODEL_WITH_ONE_PAGE 2 /* Cavium CN99xx */
#define RMR_COUNT 20
#define RMR_RANGES 24
#define RMR_RANGE_BYTES 20
#define MAPPING_MORE_IDS 4
#define MAPPING_OUTPUT 8
#define MAPPING_TARGET 12
#define MAPPING_FLAGS 16
#define MAPPING_SINGLE 1
#define MAPPING_BYTES 20

/* Records that each state their own length. */
struct record_format {
    size_t length_offset, length_bytes, min_bytes;
};

static enum error take_record(struct span *list, struct record_format format, struct span *record)
{
    *record = span_part(*list, 0, span_le(*list, format.length_offset, format.length_bytes));
    *list = span_from(*list, record->bytes);
    return record->bytes >= format.min_bytes ? OK : ERR_MALFORMED;
}

static enum error parse_dmar_scopes(struct platform *platform, struct span list,
                                    struct dma_scope scope)
{
    for (struct span entry; list.bytes;) {
        TRY(take_record(&list, (struct record_format){1, 1, SCOPE_PATH + 2}, &entry));
        /* These two send only interrupts, which translation leaves alone. */
        if (entry.data[0] == SCOPE_IOAPIC || entry.data[0] == SCOPE_HPET)
            continue;
        scope.kind = entry.data[0] == SCOPE_BRIDGE ? DMA_SCOPE_BRIDGE : DMA_SCOPE_DEVICE;
        scope.bus = entry.data[SCOPE_BUS];
        scope.path_length = (entry.bytes - SCOPE_PATH) / 2;
        if (scope.path_length > DMA_MAX_PATH)
            return ERR_TOO_LARGE;
        for (size_t i = 0; i < scope.path_length; i++) {
            const uint8_t *hop = &entry.data[SCOPE_PATH + 2 * i];

            scope.path[i] = (uint8_t)(hop[0] << 3 | (hop[1] & 7));
        }
        TRY(platform_add_dma_scope(platform, scope));
    }
    return OK;
}

static enum error parse_dmar_record(struct platform *platform, struct span record)
{
    uint64_t type = span_le(record, 0, 2);
    paddr_t base = paddr(span_le(record, DMAR_BASE, 8));
    struct dma_scope scope = {.kind = DMA_SCOPE_SEGMENT,
                              .segment = (uint16_t)span_le(record, DMAR_SEGMENT, 2),
                              .iommu = DMA_NO_IOMMU};

    if (type == DMAR_RESERVED) {
        uint64_t last = span_le(record, RESERVED_LAST, 8);

        if (record.bytes < RESERVED_SCOPES)
            return ERR_MALFORMED;
        /* Firmware leaves empty regions for the devices that it has turned off. */
        if (last <= base.value)
            return OK;
        scope.reserved = (struct phys_range){base, last - base.value + 1};
        return scope.reserved.bytes
                   ? parse_dmar_scopes(platform, span_from(record, RESERVED_SCOPES), scope)
                   : ERR_MALFORMED;
    }
    if (type != DMAR_UNIT)
        return OK;
    if (record.bytes < UNIT_SCOPES)
        return ERR_MALFORMED;

    struct iommu_spec unit = {IOMMU_VTD,
                              .registers = {base, 4 * KIB << (record.data[UNIT_SIZE] & 15)}};
    TRY(platform_add_iommu(platform, unit, &scope.iommu));
    if (record.data[UNIT_FLAGS] & UNIT_INCLUDES_ALL)
        TRY(platform_add_dma_scope(platform, scope));
    return parse_dmar_scopes(platform, span_from(record, UNIT_SCOPES), scope);
}

/* Plumb only reports AMD's units, so it does not record which devices each one has. */
static enum error parse_ivrs_record(struct platform *platform, struct span record)
{
    struct iommu_spec unit = {
        IOMMU_AMD, .registers = {paddr(span_le(record, IVHD_BASE, 8)), AMD_REGISTER_BYTES}};
    struct dma_scope scope = {.kind = DMA_SCOPE_SEGMENT,
                              .segment = (uint16_t)span_le(record, IVHD_SEGMENT, 2)};
    size_t known = platform->dma.iommu_count;

    /* One unit is described in up to three formats. */
    if (record.data[0] != 0x10 && record.data[0] != 0x11 && record.data[0] != 0x40)
        return OK;
    if (record.bytes < IVHD_BYTES)
        return ERR_MALFORMED;
    TRY(platform_add_iommu(platform, unit, &scope.iommu));
    return scope.iommu == known ? platform_add_dma_scope(platform, scope) : OK;
}

static enum error parse_records(struct platform *platform, struct span list,
                                enum error (*parse)(struct platform *, struct span))
{
    /* Zeros are padding. */
    for (struct span record; span_le(list, 0, 4);) {
        TRY(take_record(&list, (struct record_format){2, 2, 4}, &record));
        TRY(parse(platform, record));
    }
    return OK;
}

static enum error take_node(struct span *list, struct span *node)
{
    return take_record(list, (struct record_format){1, 2, NODE_BYTES}, node);
}

/* Finds or adds the SMMU that the node describes, if it is one. */
static enum error parse_smmu(struct platform *platform, struct span node, size_t *index)
{
    struct iommu_spec unit = {IOMMU_SMMU_V2, .registers = {paddr(span_le(node, SMMU_BASE, 8)),
                                                           span_le(node, SMMU_V2_SPAN, 8)}};

    *index = DMA_NO_IOMMU;
    if (node.data[0] == NODE_SMMU_V3) {
        bool one_page = span_le(node, SMMU_V3_MODEL, 4) == MODEL_WITH_ONE_PAGE;

        unit.kind = IOMMU_SMMU_V3;
        unit.registers.bytes = one_page ? SMMU_PAGE_BYTES : 2 * SMMU_PAGE_BYTES;
        unit.coherent = span_le(node, SMMU_V3_FLAGS, 4) & SMMU_V3_COHERENT;
    } else if (node.data[0] != NODE_SMMU_V2) {
        return OK;
    }
    return platform_add_iommu(platform, unit, index);
}

static enum error parse_rmr(struct platform *platform, struct span node, struct dma_scope scope)
{
    struct span ranges = span_from(node, span_le(node, RMR_RANGES, 4));

    for (size_t i = 0; i < span_le(node, RMR_COUNT, 4); i++) {
        struct span range = span_part(ranges, i * RMR_RANGE_BYTES, RMR_RANGE_BYTES);

        scope.reserved = (struct phys_range){paddr(span_le(range, 0, 8)), span_le(range, 8, 8)};
        TRY(range.data ? platform_add_dma_scope(platform, scope) : ERR_MALFORMED);
    }
    return OK;
}

static enum error parse_mapping(struct platform *platform, struct span table, struct span node,
                                struct span mapping)
{
    bool single = span_le(mapping, MAPPING_FLAGS, 4) & MAPPING_SINGLE;
    uint64_t more = single ? 0 : span_le(mapping, MAPPING_MORE_IDS, 4);
    struct dma_scope scope = {.first_stream = (uint32_t)span_le(mapping, MAPPING_OUTPUT, 4)};
    struct span rest = span_from(table, span_le(mapping, MAPPING_TARGET, 4)), target;

    TRY(mapping.data ? take_node(&rest, &target) : ERR_MALFORMED);
    TRY(parse_smmu(platform, target, &scope.iommu));
    scope.first = scope.first_stream;
    if (node.data[0] == NODE_ROOT_COMPLEX) {
        scope.kind = DMA_SCOPE_IDS;
        scope.segment = (uint16_t)span_le(node, ROOT_SEGMENT, 4);
        scope.first = single ? 0 : (uint32_t)span_le(mapping, 0, 4);
        scope.mask = single ? 0 : UINT16_MAX;
        /* In the first revision of the node, the mappings start there. */
        if (span_le(node, NODE_MAPPINGS, 4) > ROOT_ADDRESS_BITS)
            scope.address_bits = (uint8_t)span_le(node, ROOT_ADDRESS_BITS, 1);
        scope.coherent = span_le(node, ROOT_COHERENT, 4) == 1 &&
                         (span_le(node, ROOT_MEMORY_FLAGS, 1) & 3) == ROOT_COHERENT_AND_CACHEABLE;
    } else if (scope.iommu == DMA_NO_IOMMU) {
        return OK;
    }
    scope.last = (uint32_t)min_u64(scope.first + more, UINT32_MAX);
    return node.data[0] == NODE_RESERVED ? parse_rmr(platform, node, scope)
                                         : platform_add_dma_scope(platform, scope);
}

static enum error parse_iort(struct platform *platform, struct span table)
{
    struct span list = span_from(table, span_le(table, IORT_NODES, 4)), node;
    size_t index;

    for (uint64_t left = span_le(table, IORT_NODE_COUNT, 4); left > 0; left--) {
        TRY(take_node(&list, &node));
        TRY(parse_smmu(platform, node, &index));
        if (node.data[0] != NODE_NAMED && node.data[0] != NODE_ROOT_COMPLEX &&
            node.data[0] != NODE_RESERVED)
            continue;

        struct span mappings = span_from(node, span_le(node, NODE_MAPPINGS, 4));
        for (size_t i = 0; i < span_le(node, NODE_MAPPING_COUNT, 4); i++)
            TRY(parse_mapping(platform, table, node,
                              span_part(mappings, i * MAPPING_BYTES, MAPPING_BYTES)));
    }
    return OK;
}

enum error acpi_parse_iommus(struct platform *platform, struct span table)
{
    enum error error;

    if (platform->dma.iommu_count || platform->dma.scope_count) {
        log_note("ACPI: ignored a second table of IOMMUs, %.4s", (const char *)table.data);
        return OK;
    }
    if (span_starts_with(table, "DMAR", 4))
        error = parse_records(platform, span_from(table, DMAR_RECORDS), parse_dmar_record);
    else if (span_starts_with(table, "IVRS", 4))
        error = parse_records(platform, span_from(table, IVRS_RECORDS), parse_ivrs_record);
    else
        error = parse_iort(platform, table);
    return platform_end_dma_map(platform, error);
}
