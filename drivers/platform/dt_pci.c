/* A device tree's PCI hosts: the generic host's binding, and the PCI bus binding of IEEE 1275. */
#include "drivers/platform/dt_pci.h"

#include "drivers/console/log.h"
#include "drivers/platform/builder.h"

/* An entry of `ranges` starts with a cell of flags and two of bus address. */
#define RANGE_BUS 4
#define RANGE_PARENT 12
#define SPACE_MEMORY BIT(25) /* of 32 or 64 bits */
#define PREFETCHABLE BIT(30)

static void note_ignored(const struct dt_node *node, const char *property)
{
    log_note("device tree: ignored %.32s: no usable %s", node->name, property);
}

static enum error parse_apertures(struct platform *platform, const struct dt_node *host,
                                  struct ecam_window window)
{
    size_t parent_bytes = (size_t)host->parent->address_cells * DT_CELL_BYTES;
    size_t size_bytes = (size_t)host->size_cells * DT_CELL_BYTES;
    size_t entry_bytes = RANGE_PARENT + parent_bytes + size_bytes;
    struct span list = host->ranges;

    if (parent_bytes > sizeof(uint64_t) || size_bytes > sizeof(uint64_t))
        return OK;
    for (unsigned i = 0; i < DT_MAX_BUS_RANGES && list.bytes >= entry_bytes; i++) {
        uint64_t flags = span_be(list, 0, DT_CELL_BYTES);
        struct pci_aperture aperture = {
            .segment = window.segment,
            .first_bus = window.first_bus,
            .last_bus = window.last_bus,
            .prefetchable = flags & PREFETCHABLE,
            .bus_address = span_be(list, RANGE_BUS, 8),
            .cpu = {paddr(span_be(list, RANGE_PARENT, parent_bytes)),
                    span_be(list, RANGE_PARENT + parent_bytes, size_bytes)},
        };

        if (flags & SPACE_MEMORY && dt_to_cpu(host->parent, &aperture.cpu.base))
            TRY(platform_add_aperture(platform, aperture));
        list = span_from(list, entry_bytes);
    }
    return OK;
}

/* Unlike the MCFG's base, `reg` starts at the first bus. It may hold fewer buses than stated. */
static enum error parse_ecam_host(struct platform *platform, const struct dt_node *node)
{
    struct span buses = dt_property(node, "bus-range");
    uint64_t first = span_be(buses, 0, 4);
    uint64_t last = buses.data ? span_be(buses, DT_CELL_BYTES, 4) : UINT8_MAX;
    uint32_t segment = dt_u32(node, "linux,pci-domain", (uint32_t)platform->ecam_count);
    struct phys_range reg;

    if (!dt_cpu_reg(node, 0, &reg) || reg.bytes < ECAM_BYTES_PER_BUS) {
        note_ignored(node, "reg");
        return OK;
    }
    if (first > last || last > UINT8_MAX || segment > UINT16_MAX) {
        note_ignored(node, "bus numbers");
        return OK;
    }

    struct ecam_window window = {
        .segment = (uint16_t)segment,
        .first_bus = (uint8_t)first,
        .last_bus = (uint8_t)min_u64(last, first + reg.bytes / ECAM_BYTES_PER_BUS - 1),
        .base = paddr(reg.base.value - first * ECAM_BYTES_PER_BUS),
    };
    TRY(platform_add_ecam(platform, window));
    return parse_apertures(platform, node, window);
}

static bool is_host(const struct dt_node *node)
{
    return node->parent && dt_has_string(node, "device_type", "pci") &&
           !dt_has_string(node->parent, "device_type", "pci") && dt_is_enabled(node);
}

static void name_other_host(struct message *list, const struct dt_node *node)
{
    message_add(list, "%s%.32s (%.40s)", list->text[0] ? ", " : "", node->name, dt_model(node));
}

enum error dt_parse_pci_hosts(struct platform *platform, const struct dt_tree *tree)
{
    for (const struct dt_node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
        if (dt_has_string(node, "compatible", "pci-host-ecam-generic") && dt_is_enabled(node))
            TRY(parse_ecam_host(platform, node));
        else if (is_host(node))
            name_other_host(&platform->other_pci_hosts, node);
    }
    if (platform->other_pci_hosts.text[0])
        log_note("device tree: PCIe hosts that are not ECAM: %s", platform->other_pci_hosts.text);
    return OK;
}
