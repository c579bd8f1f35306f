/* Each CPU's NUMA node and socket: the SRAT (ACPI 6.5, 5.2.16) and the PPTT (5.2.30). */
#include <stdlib.h>

#include "drivers/platform/acpi_tables.h"

#define SRAT_RECORDS 48
#define SRAT_FIRST_WIDE_REVISION 2 /* before it, a domain's high bytes are reserved */
#define AFFINITY_ENABLED BIT(0)

/* For each record: its type, the fields that are read, and the least length that holds them. */
#define APIC 0
#define APIC_DOMAIN_LOW 2
#define APIC_ID 3
#define APIC_FLAGS 4
#define APIC_DOMAIN_HIGH 9
#define APIC_BYTES 12

#define X2APIC 2
#define X2APIC_DOMAIN 4
#define X2APIC_ID 8
#define X2APIC_FLAGS 12
#define X2APIC_BYTES 16

#define GICC 3
#define GICC_DOMAIN 2
#define GICC_UID 6
#define GICC_FLAGS 10
#define GICC_BYTES 14

#define PPTT_RECORDS 36
#define PROCESSOR 0
#define PROCESSOR_FLAGS 4
#define PROCESSOR_PARENT 8
#define PROCESSOR_UID 12
#define PROCESSOR_BYTES 20
#define IS_PACKAGE BIT(0)
#define HAS_UID BIT(1)
#define MAX_LEVELS 16

/* False for a record that is disabled, or not about a CPU. */
static bool read_affinity(struct span record, bool has_wide_domains, struct cpu_place *place)
{
    if (acpi_record_is(record, APIC, APIC_BYTES)) {
        uint64_t high = has_wide_domains ? span_le(record, APIC_DOMAIN_HIGH, 3) : 0;

        place->cpu = span_le(record, APIC_ID, 1);
        place->number = (uint32_t)(high << 8 | span_le(record, APIC_DOMAIN_LOW, 1));
        return span_le(record, APIC_FLAGS, 4) & AFFINITY_ENABLED;
    }
    if (acpi_record_is(record, X2APIC, X2APIC_BYTES)) {
        place->cpu = span_le(record, X2APIC_ID, 4);
        place->number = (uint32_t)span_le(record, X2APIC_DOMAIN, 4);
        return span_le(record, X2APIC_FLAGS, 4) & AFFINITY_ENABLED;
    }
    place->is_by_uid = true;
    place->cpu = span_le(record, GICC_UID, 4);
    place->number = (uint32_t)span_le(record, GICC_DOMAIN, 4);
    return acpi_record_is(record, GICC, GICC_BYTES) &&
           span_le(record, GICC_FLAGS, 4) & AFFINITY_ENABLED;
}

enum error acpi_parse_srat(struct platform *platform, struct span table)
{
    bool has_wide_domains = span_le(table, ACPI_HEADER_REVISION, 1) >= SRAT_FIRST_WIDE_REVISION;
    struct span record;

    if (platform->topology.nodes.count)
        return OK;
    platform->topology.node_source = "the SRAT";
    for (size_t offset = SRAT_RECORDS; acpi_next_record(table, &offset, &record);) {
        struct cpu_place place = {0};

        if (read_affinity(record, has_wide_domains, &place))
            TRY(platform_add_place(&platform->topology.nodes, place));
    }
    return OK;
}

/* A package, a cluster, a core or a thread. Each has the slot at its offset / PROCESSOR_BYTES. */
struct processor {
    uint32_t offset; /* 0 in an empty slot */
    uint32_t flags, parent, uid;
    uint32_t socket; /* of a package: how many come before it in the table */
    bool has_children;
};

struct hierarchy {
    struct processor *slots;
    size_t count;
};

static struct processor *parent_of(struct hierarchy hierarchy, const struct processor *child)
{
    size_t slot = child->parent / PROCESSOR_BYTES;

    if (!child->parent || slot >= hierarchy.count || hierarchy.slots[slot].offset != child->parent)
        return NULL;
    return &hierarchy.slots[slot];
}

static void read_hierarchy(struct hierarchy hierarchy, struct span table)
{
    uint32_t packages = 0;
    struct span record;

    for (size_t next = PPTT_RECORDS; acpi_next_record(table, &next, &record);) {
        size_t offset = next - record.bytes;
        uint32_t flags = (uint32_t)span_le(record, PROCESSOR_FLAGS, 4);

        if (!acpi_record_is(record, PROCESSOR, PROCESSOR_BYTES))
            continue;
        hierarchy.slots[offset / PROCESSOR_BYTES] = (struct processor){
            .offset = (uint32_t)offset,
            .flags = flags,
            .parent = (uint32_t)span_le(record, PROCESSOR_PARENT, 4),
            .uid = (uint32_t)span_le(record, PROCESSOR_UID, 4),
            .socket = packages,
        };
        packages += flags & IS_PACKAGE;
    }
    /* Only a leaf is a CPU, as a cluster's UID may equal a CPU's. Old tables have no leaf flag. */
    for (size_t i = 0; i < hierarchy.count; i++) {
        struct processor *parent = parent_of(hierarchy, &hierarchy.slots[i]);

        if (parent)
            parent->has_children = true;
    }
}

static enum error place_in_socket(struct platform *platform, struct hierarchy hierarchy,
                                  const struct processor *cpu)
{
    const struct processor *above = cpu;

    for (unsigned level = 0; above && level < MAX_LEVELS; level++) {
        if (above->flags & IS_PACKAGE)
            return platform_add_place(
                &platform->topology.sockets,
                (struct cpu_place){.cpu = cpu->uid, .is_by_uid = true, .number = above->socket});
        above = parent_of(hierarchy, above);
    }
    return OK;
}

enum error acpi_parse_pptt(struct platform *platform, struct span table)
{
    struct hierarchy hierarchy = {.count = table.bytes / PROCESSOR_BYTES};
    enum error error = OK;

    if (platform->topology.sockets.count)
        return OK;
    hierarchy.slots = calloc(hierarchy.count, sizeof(*hierarchy.slots));
    if (!hierarchy.slots)
        return ERR_NO_MEMORY;
    read_hierarchy(hierarchy, table);
    for (size_t i = 0; i < hierarchy.count && error == OK; i++) {
        if (hierarchy.slots[i].flags & HAS_UID && !hierarchy.slots[i].has_children)
            error = place_in_socket(platform, hierarchy, &hierarchy.slots[i]);
    }
    free(hierarchy.slots);
    return error;
}
