/* Firmware's page tables against its memory map: where addresses lead, and with what rights. */
#include <inttypes.h>

#include "drivers/audit/rules.h"

/* The guard pages of two neighbouring allocations. */
#define GUARD_BYTES (2 * MEMMAP_PAGE_BYTES)

#define MU_PAGING_AUDIT "Project Mu, DxePagingAuditTestApp"

static const struct audit_rule not_identity = {"identity", AUDIT_MUST,
                                               "memory in the map is mapped to another address",
                                               "UEFI 2.10, 2.3.4 and 2.3.6"};
static const struct audit_rule used_unmapped = {
    "ram-unmapped", AUDIT_MUST, "RAM that is in use is not mapped", "UEFI 2.10, 2.3.6"};
static const struct audit_rule spare_unmapped = {"spare-ram-unmapped", AUDIT_TOLERATED,
                                                 "RAM is not mapped", "UEFI 2.10, 2.3.6"};
static const struct audit_rule writable_code = {
    "writable-code", AUDIT_ADVICE, "memory is both writable and executable", MU_PAGING_AUDIT};
static const struct audit_rule page_zero = {"page-zero", AUDIT_ADVICE,
                                            "a null pointer does not fault", MU_PAGING_AUDIT};
static const struct audit_rule executable_device = {
    "executable-device", AUDIT_ADVICE,
    "Device memory is executable, so the CPU may fetch from it speculatively", MU_PAGING_AUDIT};
static const struct audit_rule free_table = {
    "table-in-free-ram", AUDIT_TOLERATED,
    "a page table lies in free memory, where any allocation may overwrite it", "UEFI 2.10, 7.2"};
static const struct audit_rule wild_table = {"table-outside-ram", AUDIT_ADVICE,
                                             "a page table lies where the memory map has no RAM",
                                             "UEFI 2.10, 7.2"};
static const struct audit_rule unread = {"firmware's page tables", AUDIT_UNCHECKED,
                                         "a table was not known to be safe to read", NULL};
static const struct audit_rule unfinished = {"firmware's higher page tables", AUDIT_UNCHECKED,
                                             "the walk reached its limit", NULL};

static void audit_identity(const struct handover_piece *piece, bool maps_only_ram,
                           struct audit *audit)
{
    const struct handover_mapping *mapping = piece->mapping;
    uint32_t type = piece->entry->type;
    uint64_t target = mapping->target.value + (piece->range.base.value - mapping->start);
    /* U-Boot lists the RAM that it does not use as boot services data. */
    bool is_spare = type == MEMMAP_CONVENTIONAL || type == MEMMAP_BOOT_DATA;

    if (maps_only_ram ? !memmap_type_is_ram(type) : type == MEMMAP_UNACCEPTED)
        return;
    if (mapping->state >= HANDOVER_LOCKED)
        audit_check(audit, &not_identity, target == piece->range.base.value, piece->range,
                    "%s, to 0x%" PRIx64, memmap_type_name(type), target);
    else if (maps_only_ram && mapping->state == HANDOVER_UNMAPPED)
        audit_check(audit, is_spare ? &spare_unmapped : &used_unmapped,
                    (is_spare ? piece->range.bytes : mapping->bytes) <= GUARD_BYTES, piece->range,
                    "%s", memmap_type_name(type));
}

static void audit_rights(const struct handover_mapping *mapping, bool fetches_from_devices,
                         struct audit *audit)
{
    struct phys_range range = {paddr(mapping->start), mapping->bytes};

    if (mapping->start == 0 && mapping->state != HANDOVER_UNREAD)
        audit_check(audit, &page_zero, mapping->state != HANDOVER_MAPPED, AUDIT_NO_RANGE,
                    "page zero is mapped");
    if (mapping->state != HANDOVER_MAPPED)
        return;
    audit_check(audit, &writable_code, !mapping->writable || !mapping->executable, range, "%s", "");
    if (fetches_from_devices && mapping->type == CACHE_UNCACHED)
        audit_check(audit, &executable_device, !mapping->executable, range, "%s", "");
}

static void audit_walk(const struct handover *handover, struct audit *audit)
{
    const struct memmap_entry *home = memmap_entry_at(&handover->map, handover->unread_table, NULL);

    if (handover->has_free_table)
        audit_check(audit, &free_table, false, AUDIT_NO_RANGE, "at 0x%" PRIx64,
                    handover->free_table.value);
    if (handover->unread_tables)
        audit_check(audit, &wild_table,
                    home && (memmap_type_is_ram(home->type) || home->type == MEMMAP_RESERVED),
                    AUDIT_NO_RANGE, "at 0x%" PRIx64, handover->unread_table.value);
    audit_check(audit, &unfinished, !handover->walk_end, AUDIT_NO_RANGE, "at 0x%" PRIx64,
                handover->walk_end);
}

void audit_page_tables(const struct handover *handover, const struct platform *platform,
                       struct audit *audit, struct message *summary)
{
    const struct handover_rules *rules = handover->cpu->rules;
    uint64_t mapped = 0, free_bytes = 0, outside = 0;

    (void)platform;
    audit_walk(handover, audit);
    for (size_t i = 0; i < handover->mapping_count; i++) {
        const struct handover_mapping *mapping = &handover->mappings[i];

        audit_rights(mapping, rules->fetches_from_devices, audit);
        if (handover->unread_tables)
            audit_check(audit, &unread, mapping->state != HANDOVER_UNREAD,
                        (struct phys_range){paddr(mapping->start), mapping->bytes}, "%s", "");
    }
    for (struct handover_piece piece = {0}; handover_next_piece(handover, &piece);) {
        uint64_t bytes = piece.mapping->state == HANDOVER_MAPPED ? piece.range.bytes : 0;

        mapped += bytes;
        outside += piece.entry ? 0 : bytes;
        free_bytes += piece.entry && piece.entry->type == MEMMAP_CONVENTIONAL ? bytes : 0;
        if (piece.entry)
            audit_identity(&piece, rules->maps_only_ram, audit);
    }
    if (!mapped)
        return;
    message_add(summary,
                "%u levels for %u bits map %" PRIu64 " MiB, of which %" PRIu64
                " are free RAM and %" PRIu64 " are outside the memory map",
                handover->levels, handover->address_bits, mapped / MIB, free_bytes / MIB,
                outside / MIB);
}
