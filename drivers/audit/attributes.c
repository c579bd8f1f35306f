/* The rules of the Memory Attributes Table, which says how an OS may protect runtime memory. */
#include <inttypes.h>

#include "drivers/audit/rules.h"

#define LATEST_VERSION 2
#define PROTECTIONS (MEMMAP_READ_ONLY | MEMMAP_NO_EXECUTE)

#define UEFI_TABLE "UEFI 2.10, 4.6"
#define MU_MAP_TEST "Project Mu, MemmapAndMatTestApp"

static const struct audit_rule malformed = {"attributes-table", AUDIT_MUST,
                                            "the Memory Attributes Table is malformed", UEFI_TABLE};
static const struct audit_rule bad_entry = {"attributes-entry", AUDIT_MUST,
                                            "an entry of the Memory Attributes Table is malformed",
                                            UEFI_TABLE};
static const struct audit_rule disordered = {
    "attributes-order", AUDIT_MUST,
    "an entry of the Memory Attributes Table starts below the end of the one before", UEFI_TABLE};
static const struct audit_rule outside = {
    "attributes-outside", AUDIT_MUST,
    "an entry of the Memory Attributes Table is not inside one entry of the memory map",
    UEFI_TABLE};
static const struct audit_rule partial = {
    "attributes-partial", AUDIT_MUST,
    "the Memory Attributes Table describes only part of an entry of the memory map", UEFI_TABLE};
static const struct audit_rule other_type = {
    "attributes-type", AUDIT_ADVICE,
    "the Memory Attributes Table and the memory map disagree on a type", UEFI_TABLE};
static const struct audit_rule unprotected = {"runtime-unprotected", AUDIT_ADVICE,
                                              "runtime memory must stay writable and executable",
                                              MU_MAP_TEST};
static const struct audit_rule unaligned = {"runtime-alignment", AUDIT_ADVICE,
                                            "an OS with 64 KiB pages cannot protect runtime memory",
                                            MU_MAP_TEST};
static const struct audit_rule unread = {"the Memory Attributes Table", AUDIT_UNCHECKED,
                                         "Plumb did not read it", NULL};

struct table {
    struct span entries;
    size_t stride, count;
};

/* Gives no bytes for an entry that readers must ignore, or that has no sound range. */
static struct phys_range read_entry(const struct table *table, size_t index,
                                    struct memmap_descriptor *entry)
{
    *entry = memmap_decode(span_from(table->entries, index * table->stride));

    bool fits = entry->pages <= ~entry->start / MEMMAP_PAGE_BYTES;
    return (struct phys_range){paddr(entry->start), memmap_type_is_runtime(entry->type) && fits
                                                        ? entry->pages * MEMMAP_PAGE_BYTES
                                                        : 0};
}

static void audit_entry(const struct handover *handover, const struct memmap_descriptor *entry,
                        struct phys_range range, struct audit *audit)
{
    const struct memmap_entry *home = memmap_entry_at(&handover->map, range.base, NULL);
    const char *type = memmap_type_name(entry->type);

    audit_check(audit, &bad_entry, !(entry->attributes & ~(PROTECTIONS | MEMMAP_RUNTIME)), range,
                "attributes 0x%" PRIx64 ", beyond RO, XP and RUNTIME", entry->attributes);
    audit_check(audit, &bad_entry, entry->virtual_start == 0, range,
                "virtual address 0x%" PRIx64 " instead of 0", entry->virtual_start);
    if (audit_check(audit, &bad_entry, is_aligned(entry->start, MEMMAP_PAGE_BYTES), range,
                    "not aligned to 4 KiB"))
        audit_check(
            audit, &unaligned,
            is_aligned(entry->start | range.bytes, handover->cpu->rules->runtime_page_bytes), range,
            "%s", type);
    audit_check(audit, &unprotected, entry->attributes & PROTECTIONS, range, "%s", type);
    audit_check(audit, &outside, home && phys_range_end(range) <= phys_range_end(home->range),
                range, "%s", type);
    if (home)
        audit_check(audit, &other_type, home->type == entry->type, range, "%s against %s", type,
                    memmap_type_name(home->type));
}

/* Returns whether the entries are in order. */
static bool audit_entries(const struct handover *handover, const struct table *table,
                          struct audit *audit)
{
    uint64_t end = 0;
    bool ordered = true;

    for (size_t i = 0; i < table->count; i++) {
        struct memmap_descriptor entry;
        struct phys_range range = read_entry(table, i, &entry);

        if (!memmap_type_is_runtime(entry.type) ||
            !audit_check(audit, &bad_entry, range.bytes != 0, AUDIT_NO_RANGE,
                         "0x%" PRIx64 " pages at 0x%" PRIx64, entry.pages, entry.start))
            continue;
        ordered &= audit_check(audit, &disordered, entry.start >= end, range, "entry %zu", i);
        end = phys_range_end(range);
        audit_entry(handover, &entry, range, audit);
    }
    return ordered;
}

/* Both lists are in order, so one pass adds up what the table has for each entry of the map. */
static void audit_coverage(const struct memmap *map, const struct table *table, struct audit *audit)
{
    size_t next = 0;

    for (const struct memmap_entry *home = map->entries; home < map->entries + map->count; home++) {
        uint64_t end = phys_range_end(home->range), described = 0;

        if (!memmap_type_is_runtime(home->type))
            continue;
        for (; next < table->count; next++) {
            struct memmap_descriptor entry;
            struct phys_range range = read_entry(table, next, &entry);

            if (phys_range_overlaps(range, home->range))
                described += min_u64(end, phys_range_end(range)) -
                             max_u64(range.base.value, home->range.base.value);
            if (range.bytes && phys_range_end(range) > end)
                break;
        }
        if (audit_check(audit, &unprotected, described != 0, home->range, "not in the table"))
            audit_check(audit, &partial, described == home->range.bytes, home->range, "%s of it",
                        size_text(described).text);
    }
}

static bool audit_header(const struct handover *handover, const struct table *table,
                         struct audit *audit)
{
    paddr_t address = handover->attributes_address;
    const struct memmap_entry *home = memmap_entry_at(&handover->map, address, NULL);
    uint64_t version = span_le(handover->attributes, ATTRIBUTES_VERSION, 4);
    uint64_t bytes = (uint64_t)table->count * table->stride;
    uint64_t room =
        home && home->type != MEMMAP_CONVENTIONAL ? phys_range_end(home->range) - address.value : 0;

    return audit_check(audit, &malformed, room != 0, AUDIT_NO_RANGE,
                       "its address, 0x%" PRIx64 ", is not in allocated memory", address.value) &&
           audit_check(audit, &unread, handover->attributes.bytes, AUDIT_NO_RANGE,
                       "0x%" PRIx64 " is not known to be safe", address.value) &&
           audit_check(audit, &malformed, version != 0, AUDIT_NO_RANGE, "its version is 0") &&
           audit_check(audit, &unread, version <= LATEST_VERSION, AUDIT_NO_RANGE,
                       "its version is %" PRIu64, version) &&
           audit_check(audit, &malformed, table->stride >= MEMMAP_DESCRIPTOR_BYTES, AUDIT_NO_RANGE,
                       "its descriptors have %zu bytes", table->stride) &&
           audit_check(audit, &malformed, bytes == table->entries.bytes || bytes <= room,
                       AUDIT_NO_RANGE, "its %zu entries overrun its memory", table->count) &&
           audit_check(audit, &unread, bytes == table->entries.bytes, AUDIT_NO_RANGE,
                       "it has %zu entries", table->count);
}

void audit_attributes(const struct handover *handover, const struct platform *platform,
                      struct audit *audit, struct message *summary)
{
    const struct table table = {
        .entries = span_from(handover->attributes, ATTRIBUTES_HEADER_BYTES),
        .stride = span_le(handover->attributes, ATTRIBUTES_DESCRIPTOR_BYTES, 4),
        .count = span_le(handover->attributes, ATTRIBUTES_COUNT, 4),
    };

    (void)platform;
    if (!audit_header(handover, &table, audit))
        return;
    if (audit_entries(handover, &table, audit))
        audit_coverage(&handover->map, &table, audit);
    message_add(summary, "%zu entries", table.count);
}
