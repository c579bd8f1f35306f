/* The rules of the memory map, and of where firmware's tables lie in it. */
#include <inttypes.h>

#include "drivers/audit/rules.h"

#define ADVISED_ENTRIES 500

#define UEFI_DESCRIPTOR "UEFI 2.10, 7.2.3"
#define UEFI_PLATFORMS "UEFI 2.10, 2.3.4 and 2.3.6"
#define MU_MAP_TEST "Project Mu, MemmapAndMatTestApp"

static const struct audit_rule malformed = {
    "map-entry", AUDIT_MUST, "an entry of the memory map is malformed", UEFI_DESCRIPTOR};
static const struct audit_rule empty = {"map-empty-entry", AUDIT_TOLERATED,
                                        "an entry of the memory map has no pages", UEFI_DESCRIPTOR};
static const struct audit_rule ram_overlap = {"map-overlap", AUDIT_MUST,
                                              "the memory map describes RAM twice", MU_MAP_TEST};
static const struct audit_rule other_overlap = {
    "map-reserved-overlap", AUDIT_ADVICE, "entries of the memory map that are not RAM overlap",
    MU_MAP_TEST};
static const struct audit_rule too_long = {"map-length", AUDIT_ADVICE,
                                           "the memory map has over 500 entries", MU_MAP_TEST};
static const struct audit_rule acpi_at_runtime = {
    "acpi-runtime", AUDIT_MUST, "ACPI memory asks for a runtime mapping", UEFI_PLATFORMS};
static const struct audit_rule mixed_runtime = {
    "mixed-runtime-page", AUDIT_MUST,
    "a 64 KiB page with runtime or NVS memory has two memory types", "UEFI 2.10, 2.3.6"};
static const struct audit_rule mixed_reserved = {
    "mixed-reserved-page", AUDIT_TOLERATED,
    "a 64 KiB page with reserved memory has two memory types", "UEFI 2.10, 2.3.6"};
static const struct audit_rule table_misplaced = {
    "acpi-placement", AUDIT_TOLERATED,
    "an ACPI table is not in ACPI memory, or the FACS is not in NVS", UEFI_PLATFORMS};
static const struct audit_rule tree_misplaced = {"dtb-placement", AUDIT_TOLERATED,
                                                 "the device tree is not in ACPI reclaim memory",
                                                 "UEFI 2.10, 4.6"};

static void audit_descriptor(struct memmap_descriptor each, struct audit *audit)
{
    const char *type = memmap_type_name(each.type);

    audit_check(audit, &malformed, is_aligned(each.start, MEMMAP_PAGE_BYTES), AUDIT_NO_RANGE,
                "%s at 0x%" PRIx64 " is not aligned to 4 KiB", type, each.start);
    if (audit_check(audit, &empty, each.pages != 0, AUDIT_NO_RANGE, "%s at 0x%" PRIx64, type,
                    each.start))
        audit_check(audit, &malformed, each.pages - 1 <= ~each.start / MEMMAP_PAGE_BYTES,
                    AUDIT_NO_RANGE, "%s at 0x%" PRIx64 " wraps around", type, each.start);
}

static void audit_overlap(const struct memmap_entry *earlier, const struct memmap_entry *entry,
                          struct audit *audit)
{
    uint64_t start = entry->range.base.value;
    uint64_t end = min_u64(phys_range_end(earlier->range), phys_range_end(entry->range));
    bool is_ram = memmap_type_is_ram(earlier->type) || memmap_type_is_ram(entry->type);

    audit_check(audit, is_ram ? &ram_overlap : &other_overlap, end <= start,
                (struct phys_range){paddr(start), end - start}, "%s and %s",
                memmap_type_name(earlier->type), memmap_type_name(entry->type));
}

/* Each entry meets the earlier one that reaches furthest, of those that are RAM and of the rest. */
static void audit_overlaps(const struct memmap *map, struct audit *audit)
{
    const struct memmap_entry *furthest[2] = {NULL, NULL};

    for (size_t i = 0; i < map->count; i++) {
        const struct memmap_entry *entry = &map->entries[i];
        const struct memmap_entry **own_kind = &furthest[memmap_type_is_ram(entry->type)];

        for (size_t kind = 0; kind < COUNT_OF(furthest); kind++) {
            if (furthest[kind])
                audit_overlap(furthest[kind], entry, audit);
        }
        if (!*own_kind || phys_range_end(entry->range) > phys_range_end((*own_kind)->range))
            *own_kind = entry;
    }
}

/* An entry lists the types that it can have, and an OS takes the most cacheable. 0 for none. */
static unsigned best_type(const struct memmap_entry *entry)
{
    return bits_to_hold(entry->attributes & MEMMAP_CACHE_TYPES);
}

static void audit_large_page(const struct memmap *map, struct phys_range page, struct audit *audit)
{
    const struct audit_rule *rule = NULL;
    uint64_t types = 0;

    for (uint64_t offset = 0; offset < page.bytes; offset += MEMMAP_PAGE_BYTES) {
        const struct memmap_entry *entry = memmap_entry_at(map, paddr_add(page.base, offset), NULL);

        if (!entry)
            continue;
        types |= best_type(entry) ? BIT(best_type(entry)) : 0;
        if (memmap_type_is_runtime(entry->type) || entry->type == MEMMAP_ACPI_NVS)
            rule = &mixed_runtime;
        else if (entry->type == MEMMAP_RESERVED && !rule)
            rule = &mixed_reserved;
    }
    if (rule)
        audit_check(audit, rule, !(types & (types - 1)), page, "%s", "");
}

/* Only a page in which an entry starts can hold two. */
static void audit_large_pages(const struct memmap *map, uint64_t page_bytes, struct audit *audit)
{
    uint64_t done = UINT64_MAX;

    for (size_t i = 0; i < map->count; i++) {
        uint64_t start = map->entries[i].range.base.value, page = align_down(start, page_bytes);

        if (page != start && page != done) {
            audit_large_page(map, (struct phys_range){paddr(page), page_bytes}, audit);
            done = page;
        }
    }
}

static void audit_placement(const struct memmap *map, const struct table_place *table,
                            struct audit *audit)
{
    const struct memmap_entry *entry = memmap_entry_at(map, table->address, NULL);
    uint32_t type = entry ? entry->type : MEMMAP_RESERVED;
    bool is_tree = strcmp(table->name, PLATFORM_DEVICE_TREE) == 0;
    bool held = (type == MEMMAP_ACPI_NVS && !is_tree) ||
                (type == MEMMAP_ACPI_RECLAIM && strcmp(table->name, "FACS") != 0);

    audit_check(audit, is_tree ? &tree_misplaced : &table_misplaced, held, AUDIT_NO_RANGE,
                "%s at 0x%" PRIx64 " (%s)", table->name, table->address.value,
                entry ? memmap_type_name(type) : "not in the map");
}

void audit_memory_map(const struct handover *handover, const struct platform *platform,
                      struct audit *audit, struct message *summary)
{
    const struct memmap *map = &handover->map;
    size_t stride = handover->descriptor_bytes, count = handover->descriptors.bytes / stride;

    for (size_t i = 0; i < count; i++)
        audit_descriptor(memmap_decode(span_from(handover->descriptors, i * stride)), audit);
    audit_check(audit, &too_long, count <= ADVISED_ENTRIES, AUDIT_NO_RANGE, "%zu", count);
    audit_overlaps(map, audit);
    for (size_t i = 0; i < map->count; i++) {
        const struct memmap_entry *entry = &map->entries[i];

        if (entry->type == MEMMAP_ACPI_RECLAIM || entry->type == MEMMAP_ACPI_NVS)
            audit_check(audit, &acpi_at_runtime, !(entry->attributes & MEMMAP_RUNTIME),
                        entry->range, "%s", memmap_type_name(entry->type));
    }
    if (handover->cpu->rules->runtime_page_bytes > MEMMAP_PAGE_BYTES)
        audit_large_pages(map, handover->cpu->rules->runtime_page_bytes, audit);
    for (size_t i = 0; i < platform->table_count; i++)
        audit_placement(map, &platform->tables[i], audit);
    message_add(summary, "%zu entries, and the places of %zu table%s", count, platform->table_count,
                platform->table_count == 1 ? "" : "s");
}
