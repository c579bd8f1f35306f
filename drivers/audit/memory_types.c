/* The effective type of each address that firmware maps, against what lies there. */
#include "arch/cpu.h"
#include "drivers/audit/rules.h"
#include "drivers/pcibus/ecam.h"

#define FWTS "fwts, mtrr"
#define UEFI_CAPABILITIES "UEFI 2.10, 7.2.3"

static const struct audit_rule cached_bar = {
    "cacheable-bar", AUDIT_MUST, "a BAR is cacheable, and no device keeps a CPU's cache coherent",
    FWTS};
static const struct audit_rule cached_config = {"cacheable-ecam", AUDIT_MUST,
                                                "configuration space is not uncached",
                                                FWTS ", as for a BAR of registers"};
static const struct audit_rule cached_in_guest = {
    "cacheable-in-guest", AUDIT_ADVICE,
    "a device is cacheable by this guest's MTRRs, and only the hypervisor keeps it uncached", FWTS};
static const struct audit_rule combining_registers = {
    "combining-bar", AUDIT_ADVICE, "a BAR that is not prefetchable is write-combining", FWTS};
static const struct audit_rule cached_mmio = {
    "cacheable-mmio", AUDIT_ADVICE, "MMIO is cacheable, though its entry in the map is not",
    UEFI_CAPABILITIES};
static const struct audit_rule cached_hole = {
    "cacheable-hole", AUDIT_ADVICE,
    "addresses outside the memory map are cacheable, so the CPU may read them speculatively",
    "Project Mu, DxePagingAuditTestApp"};
static const struct audit_rule slow_ram = {"ram-type", AUDIT_ADVICE, "RAM is not write-back",
                                           FWTS "; EBBR"};
static const struct audit_rule unread = {"some memory types", AUDIT_UNCHECKED,
                                         "not all of firmware's page tables were read", NULL};

static const char *type_name(enum cache_type type)
{
    static const char *const names[] = {
        [CACHE_UNKNOWN] = "unknown",
        [CACHE_UNCACHED] = "uncached",
        [CACHE_COMBINING] = "write-combining",
        [CACHE_WRITE_PROTECT] = "write-protected",
        [CACHE_WRITE_THROUGH] = "write-through",
        [CACHE_WRITE_BACK] = "write-back",
    };

    return names[type];
}

/* The most cacheable type that any mapping gives the range, aliases included, and where. */
static enum cache_type find_type(const struct handover *handover, struct phys_range *range)
{
    const struct phys_range whole = *range;
    enum cache_type type = CACHE_UNKNOWN;

    for (size_t i = 0; i < handover->mapping_count; i++) {
        const struct handover_mapping *mapping = &handover->mappings[i];
        struct phys_range target = {mapping->target, mapping->bytes};

        if (mapping->type <= type || !phys_range_overlaps(target, whole))
            continue;
        type = mapping->type;
        range->base = paddr(max_u64(whole.base.value, target.base.value));
        range->bytes = min_u64(phys_range_end(whole), phys_range_end(target)) - range->base.value;
    }
    return type;
}

static const struct audit_rule *unless_virtual(const struct handover *handover,
                                               const struct audit_rule *rule)
{
    return handover->cpu->types_are_virtual ? &cached_in_guest : rule;
}

/* Unless firmware or sizing confirms it, an idle BAR may hold anything, as on some Xeons. */
static bool is_assigned(const struct pci_function *function, const struct pci_bar *bar)
{
    return bar->cpu.bytes ||
           (bar->most_bytes && pci_config_u16(function, PCI_COMMAND) & PCI_COMMAND_MEMORY);
}

/* Returns how many of the function's BARs have a type. */
static size_t audit_bars(const struct handover *handover, const struct pci_function *function,
                         struct audit *audit)
{
    size_t typed = 0;

    for (unsigned i = 0; i < PCI_BAR_COUNT; i++) {
        const struct pci_bar *bar = &function->bars[i];
        /* Only the start of a BAR that is not sized is certain to be its own. */
        struct phys_range range = {bar->cpu.base, max_u64(bar->cpu.bytes, 1)};

        if (!pci_bar_is_memory(bar) || !is_assigned(function, bar))
            continue;

        enum cache_type type = find_type(handover, &range);
        if (type == CACHE_UNKNOWN)
            continue;
        typed++;
        audit_check(audit,
                    type == CACHE_COMBINING ? &combining_registers
                                            : unless_virtual(handover, &cached_bar),
                    type == CACHE_UNCACHED || (type == CACHE_COMBINING && bar->prefetchable), range,
                    PCI_ADDRESS_FORMAT " BAR %u, %s", PCI_ADDRESS_ARGS(function->address), i,
                    type_name(type));
    }
    return typed;
}

/* Only where a function is: a window may claim more buses than the chipset decodes. */
static void audit_config(const struct handover *handover, const struct platform *platform,
                         const struct pci_function *function, struct audit *audit)
{
    vaddr_t place;

    if (ecam_locate(platform, function->address, &place) != OK)
        return;

    struct phys_range range = {paddr(place.value), PCI_CONFIG_BYTES};
    enum cache_type type = find_type(handover, &range);
    if (type != CACHE_UNKNOWN)
        audit_check(audit, unless_virtual(handover, &cached_config), type == CACHE_UNCACHED, range,
                    PCI_ADDRESS_FORMAT ", %s", PCI_ADDRESS_ARGS(function->address),
                    type_name(type));
}

/* Drivers rightly make their data uncached, for DMA and for framebuffers. */
static bool needs_write_back(const struct memmap_entry *entry)
{
    return entry->attributes & MEMMAP_WRITE_BACK &&
           (entry->type == MEMMAP_CONVENTIONAL || entry->type == MEMMAP_LOADER_CODE ||
            entry->type == MEMMAP_LOADER_DATA || entry->type == MEMMAP_BOOT_CODE ||
            entry->type == MEMMAP_RUNTIME_CODE);
}

static void audit_piece(const struct handover_piece *piece, struct audit *audit)
{
    const struct memmap_entry *entry = piece->entry;
    enum cache_type type = piece->mapping->type;
    /* Write-protected is the type for flash, which PCs keep in holes and in MMIO. */
    bool is_cached = type >= CACHE_WRITE_THROUGH;

    if (!entry)
        audit_check(audit, &cached_hole, !is_cached, piece->range, "%s", type_name(type));
    else if (entry->type == MEMMAP_MMIO || entry->type == MEMMAP_MMIO_PORT)
        audit_check(audit, &cached_mmio,
                    !is_cached || entry->attributes & (MEMMAP_WRITE_BACK | MEMMAP_WRITE_THROUGH),
                    piece->range, "%s", type_name(type));
    else if (needs_write_back(entry))
        audit_check(audit, &slow_ram, type == CACHE_WRITE_BACK, piece->range, "%s",
                    type_name(type));
}

void audit_memory_types(const struct handover *handover, const struct platform *platform,
                        struct audit *audit, struct message *summary)
{
    const struct cpu_handover *cpu = handover->cpu;
    size_t bars = 0;

    cpu->rules->audit_types(cpu, audit, summary);
    audit_check(audit, &unread, !handover->unread_tables && !handover->walk_end, AUDIT_NO_RANGE,
                "%s", "");
    for (size_t i = 0; i < platform->function_count; i++)
        bars += audit_bars(handover, &platform->functions[i], audit);
    for (size_t i = 0; i < platform->function_count; i++)
        audit_config(handover, platform, &platform->functions[i], audit);
    for (struct handover_piece piece = {0}; handover_next_target(handover, &piece);) {
        /* A PC's first MiB is a patchwork of RAM, ROM and video memory that no map describes. */
        bool is_legacy = CPU_HAS_PORTS && phys_range_end(piece.range) <= MIB;

        if (piece.mapping->type != CACHE_UNKNOWN && !is_legacy)
            audit_piece(&piece, audit);
    }
    message_add(summary, "; firmware gives %zu BAR%s a type", bars, bars == 1 ? "" : "s");
}
