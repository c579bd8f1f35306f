#include "tools/inspect/report.h"

#include <stdio.h>

#include "drivers/pci/findings.h"
#include "drivers/pci/inventory.h"
#include "drivers/pcibus/ecam.h"
#include "tools/inspect/recording.h"

static void report_ranges(struct output *output, const char *key, const struct phys_range *ranges,
                          size_t count)
{
    output_open_list(output, key);
    for (size_t i = 0; i < count; i++) {
        output_open_object(output, NULL);
        output_hex(output, "base", ranges[i].base.value);
        output_hex(output, "bytes", ranges[i].bytes);
        output_close(output);
    }
    output_close(output);
}

static void report_place(struct output *output, const char *key, uint64_t number)
{
    if (number != TOPOLOGY_NOWHERE)
        output_decimal(output, key, number);
}

static void report_cpus(struct output *output, const struct platform *platform)
{
    const struct machine *machine = &platform->machine;

    output_open_list(output, "cpus");
    for (size_t i = 0; i < machine->cpu_count; i++) {
        const struct machine_cpu *cpu = &machine->cpus[i];

        output_open_object(output, NULL);
        output_hex(output, "id", cpu->id);
        if (cpu->release_address.value)
            output_hex(output, "release_address", cpu->release_address.value);
        if (cpu->redistributor.value)
            output_hex(output, "redistributor", cpu->redistributor.value);
        report_place(output, "node", topology_find(&platform->topology.nodes, cpu));
        report_place(output, "socket", topology_find(&platform->topology.sockets, cpu));
        output_close(output);
    }
    output_close(output);
}

static void report_ecam(struct output *output, const struct platform *platform)
{
    output_open_list(output, "ecam");
    for (size_t i = 0; i < platform->ecam_count; i++) {
        const struct ecam_window *window = &platform->ecam[i];

        output_open_object(output, NULL);
        output_hex(output, "segment", window->segment);
        output_hex(output, "base", window->base.value);
        output_hex(output, "first_bus", window->first_bus);
        output_hex(output, "last_bus", window->last_bus);
        output_close(output);
    }
    output_close(output);
}

static void report_console(struct output *output, const struct uart_spec *uart)
{
    if (uart->kind == UART_NONE) {
        output_null(output, "console");
        return;
    }
    output_open_object(output, "console");
    output_string(output, "kind", uart->kind == UART_PL011 ? "pl011" : "16550");
    output_string(output, "space", uart->port_io ? "io" : "memory");
    output_hex(output, "address", uart->address);
    output_decimal(output, "stride", uart->stride_bytes);
    output_decimal(output, "width", uart->access_bytes);
    output_string(output, "source", uart->source);
    output_close(output);
}

static void report_gic(struct output *output, const struct machine_gic *gic)
{
    output_open_object(output, "gic");
    output_decimal(output, "version", gic->version);
    output_hex(output, "distributor", gic->distributor.value);
    output_hex(output, "cpu_interface", gic->cpu_interface.value);
    report_ranges(output, "redistributors", gic->redistributor_regions,
                  gic->redistributor_region_count);
    output_close(output);

    output_open_object(output, "irqs");
    output_decimal(output, "el1_timer", gic->el1_timer_irq);
    output_decimal(output, "el2_timer", gic->el2_timer_irq);
    output_decimal(output, "virtual_timer", gic->virtual_timer_irq);
    output_decimal(output, "pmu", gic->pmu_irq);
    output_close(output);
}

static void report_sbsa_watchdog(struct output *output, const struct sbsa_watchdog *watchdog)
{
    output_open_object(output, "sbsa_watchdog");
    output_hex(output, "control", watchdog->control.value);
    output_hex(output, "refresh", watchdog->refresh.value);
    output_close(output);
}

static void report_pit(struct output *output, const struct machine_pit_route *pit)
{
    output_open_object(output, "pit");
    output_hex(output, "ioapic", pit->ioapic.value);
    output_decimal(output, "pin", pit->pin);
    output_bool(output, "active_low", pit->active_low);
    output_close(output);
}

static void report_dma_scope(struct output *output, const struct dma_scope *scope)
{
    static const char *const kinds[] = {"streams", "segment", "ids", "bridge", "device"};

    output_open_object(output, NULL);
    output_string(output, "kind", kinds[scope->kind]);
    if (scope->iommu != DMA_NO_IOMMU)
        output_decimal(output, "iommu", scope->iommu);
    if (scope->kind != DMA_SCOPE_STREAMS)
        output_hex(output, "segment", scope->segment);
    if (scope->kind == DMA_SCOPE_STREAMS || scope->kind == DMA_SCOPE_IDS) {
        output_hex(output, "first", scope->first);
        output_hex(output, "last", scope->last);
    }
    if (scope->kind == DMA_SCOPE_IDS) {
        output_hex(output, "mask", scope->mask);
        output_hex(output, "first_stream", scope->first_stream);
    }
    if (scope->path_length) {
        output_hex(output, "bus", scope->bus);
        output_open_list(output, "path");
        for (size_t i = 0; i < scope->path_length; i++)
            output_hex(output, NULL, scope->path[i]);
        output_close(output);
    }
    if (scope->coherent)
        output_bool(output, "coherent", true);
    if (scope->address_bits)
        output_decimal(output, "address_bits", scope->address_bits);
    if (scope->inbound.ram.base.value != scope->inbound.bus)
        output_hex(output, "bus_offset", scope->inbound.bus - scope->inbound.ram.base.value);
    if (scope->reserved.bytes)
        report_ranges(output, "reserved", &scope->reserved, 1);
    output_close(output);
}

static void report_dma_map(struct output *output, const struct dma_map *map)
{
    output_open_list(output, "iommus");
    for (size_t i = 0; i < map->iommu_count; i++) {
        output_open_object(output, NULL);
        output_string(output, "kind", iommu_kind_name(map->iommus[i].kind));
        output_hex(output, "base", map->iommus[i].registers.base.value);
        output_hex(output, "bytes", map->iommus[i].registers.bytes);
        if (map->iommus[i].coherent)
            output_bool(output, "coherent", true);
        output_close(output);
    }
    output_close(output);
    output_open_list(output, "dma_scopes");
    for (size_t i = 0; i < map->scope_count; i++)
        report_dma_scope(output, &map->scopes[i]);
    output_close(output);
}

static void report_apertures(struct output *output, const struct platform *platform)
{
    output_open_list(output, "apertures");
    for (size_t i = 0; i < platform->aperture_count; i++) {
        const struct pci_aperture *aperture = &platform->apertures[i];

        output_open_object(output, NULL);
        output_hex(output, "segment", aperture->segment);
        output_hex(output, "bus_address", aperture->bus_address);
        output_hex(output, "base", aperture->cpu.base.value);
        output_hex(output, "bytes", aperture->cpu.bytes);
        output_bool(output, "prefetchable", aperture->prefetchable);
        output_close(output);
    }
    output_close(output);
}

void report_machine(struct output *output, const struct platform *platform)
{
    const struct machine *machine = &platform->machine;

    report_cpus(output, platform);
    report_ecam(output, platform);
    if (platform->aperture_count)
        report_apertures(output, platform);
    if (platform->ecam_quirk)
        output_bool(output, "ecam_unused", true);
    report_console(output, &platform->console);
    if (machine->psci != PSCI_ABSENT)
        output_string(output, "psci", machine->psci == PSCI_HVC ? "hvc" : "smc");
    if (machine->gic.distributor.value)
        report_gic(output, &machine->gic);
    if (machine->pit.ioapic.value)
        report_pit(output, &machine->pit);
    if (platform->sbsa_watchdog.control.value)
        report_sbsa_watchdog(output, &platform->sbsa_watchdog);
    if (platform->other_watchdog)
        output_string(output, "other_watchdog", platform->other_watchdog);
    if (platform->no_map_count)
        report_ranges(output, "no_map", platform->no_map, platform->no_map_count);
    if (platform->dma.iommu_count || platform->dma.scope_count)
        report_dma_map(output, &platform->dma);
}

static void report_bars(struct output *output, const struct pci_function *function)
{
    output_open_list(output, "bars");
    for (unsigned i = 0; i < PCI_BAR_COUNT; i++) {
        const struct pci_bar *bar = &function->bars[i];

        if (bar->kind == PCI_BAR_NONE)
            continue;
        output_open_object(output, NULL);
        output_decimal(output, "index", i);
        output_string(output, "kind", pci_bar_kind_name(bar->kind));
        output_hex(output, "address", bar->bus_address);
        output_bool(output, "prefetchable", bar->prefetchable);
        output_close(output);
    }
    output_close(output);
}

static void report_capabilities(struct output *output, const struct pci_function *function)
{
    struct pci_capability_walk walk = {.function = function};

    output_open_list(output, "capabilities");
    while (pci_capability_next(&walk))
        output_hex(output, NULL, walk.offset);
    output_close(output);
}

static void report_link(struct output *output, const struct pci_function *function)
{
    struct pci_link link;

    if (pci_link_read(function, &link) != OK) {
        output_null(output, "link");
        return;
    }
    output_open_object(output, "link");
    output_thousandths(output, "speed", link.speed_mts);
    output_decimal(output, "width", link.width);
    output_thousandths(output, "max_speed", link.max_speed_mts);
    output_decimal(output, "max_width", link.max_width);
    output_close(output);
}

static void report_bar_area(struct output *output, const char *key, struct pci_bar_area area)
{
    output_open_object(output, key);
    output_decimal(output, "bar", area.bar);
    output_hex(output, "offset", area.offset);
    output_hex(output, "bytes", area.bytes);
    output_close(output);
}

void report_address(struct output *output, const struct pci_function *function)
{
    char address[sizeof("ssss:bb:dd.ff")];

    snprintf(address, sizeof(address), PCI_ADDRESS_FORMAT, PCI_ADDRESS_ARGS(function->address));
    output_string(output, "address", address);
}

static void report_function(struct output *output, const struct pci_function *function)
{
    struct pci_bridge_buses buses;
    struct pci_msix_areas msix;

    output_open_object(output, NULL);
    report_address(output, function);
    output_hex(output, "vendor", function->vendor_id);
    output_hex(output, "device", function->device_id);
    output_hex(output, "class", function->class_code);
    report_link(output, function);
    report_capabilities(output, function);
    report_bars(output, function);
    if (pci_bridge_buses(function, &buses) == OK) {
        output_open_object(output, "buses");
        output_hex(output, "primary", buses.primary);
        output_hex(output, "secondary", buses.secondary);
        output_hex(output, "subordinate", buses.subordinate);
        output_close(output);
    }
    if (pci_msix_areas(function, &msix) == OK) {
        report_bar_area(output, "msix_table", msix.table);
        report_bar_area(output, "msix_pba", msix.pba);
    }
    output_close(output);
}

void report_functions(struct output *output, const struct platform *platform)
{
    output_open_list(output, "functions");
    for (size_t i = 0; i < platform->function_count; i++)
        report_function(output, &platform->functions[i]);
    output_close(output);
}

static void report_line(void *output, const char *line)
{
    output_string(output, NULL, line);
}

enum error report_inventory(struct output *output, const struct platform *platform)
{
    const struct pci_printer printer = {.print = report_line, .context = output};
    struct pci_tree tree;

    TRY(pci_tree_build(&tree, platform->functions, platform->function_count));
    output_open_list(output, "inventory");
    pci_inventory_print(&tree, &printer);
    output_close(output);

    output_open_list(output, "warnings");
    enum error error = pci_findings_print(&tree, PCI_FROM_DUMP, &printer);
    output_close(output);
    pci_tree_free(&tree);
    return error;
}

void report_memory(struct output *output, const struct platform *platform)
{
    const struct memmap *map = &platform->memory;

    output_open_list(output, "regions");
    for (size_t i = 0; i < map->count; i++) {
        const struct memmap_entry *entry = &map->entries[i];

        output_open_object(output, NULL);
        output_hex(output, "base", entry->range.base.value);
        output_hex(output, "bytes", entry->range.bytes);
        output_string(output, "type", memmap_type_name(entry->type));
        output_hex(output, "attributes", entry->attributes);
        output_close(output);
    }
    output_close(output);
    report_ranges(output, "ram", map->ram, map->ram_count);
}
