#include "drivers/platform/platform.h"

#include <inttypes.h>
#include <stdlib.h>

#include "drivers/console/log.h"

#define ECAM_WINDOWS_DESCRIBED 8

const char *iommu_kind_name(enum iommu_kind kind)
{
    static const char *const names[] = {
        [IOMMU_VTD] = "VT-d",
        [IOMMU_SMMU_V3] = "SMMUv3",
        [IOMMU_SMMU_V2] = "SMMUv2",
        [IOMMU_AMD] = "AMD-Vi",
    };

    return names[kind];
}

void platform_add_table(struct platform *platform, const void *name, uint64_t address)
{
    if (!address || platform->table_count == PLATFORM_MAX_TABLES)
        return;

    struct table_place *table = &platform->tables[platform->table_count++];
    const char *letters = name;

    *table = (struct table_place){.address = paddr(address)};
    for (size_t i = 0; i + 1 < sizeof(table->name) && letters[i]; i++)
        table->name[i] = letters[i] >= ' ' && letters[i] <= '~' ? letters[i] : '?';
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void describe_cpus(const struct platform *platform)
{
    static const char *const conduits[] = {
        [PSCI_ABSENT] = "",
        [PSCI_SMC] = ", PSCI by SMC",
        [PSCI_HVC] = ", PSCI by HVC",
    };
    const struct machine *machine = &platform->machine;

    if (platform->described_by)
        log_note("CPUs: %lu (%s)%s", (unsigned long)machine->cpu_count, platform->described_by,
                 conduits[machine->psci]);
    else
        log_note("CPUs: unknown, with neither ACPI nor a device tree");
}

static void describe_ram(const struct memmap *map)
{
    if (map->ram_count)
        log_note("RAM: %" PRIu64 " MiB in %lu range%s, up to 0x%" PRIx64,
                 memmap_ram_bytes(map) / MIB, (unsigned long)map->ram_count, plural(map->ram_count),
                 phys_range_end(map->ram[map->ram_count - 1]));
    else
        log_note("RAM: none described");
}

static void describe_pci(const struct platform *platform)
{
    size_t shown = min_u64(platform->ecam_count, ECAM_WINDOWS_DESCRIBED);

    log_note("PCI: %lu function%s%s", (unsigned long)platform->function_count,
             plural(platform->function_count), shown ? "" : ", no ECAM");
    for (size_t i = 0; i < shown; i++) {
        const struct ecam_window *window = &platform->ecam[i];

        log_note("ECAM: segment %04x, buses %02x-%02x, base 0x%" PRIx64, window->segment,
                 window->first_bus, window->last_bus, window->base.value);
    }
    if (shown < platform->ecam_count)
        log_note("ECAM: and %lu more", (unsigned long)(platform->ecam_count - shown));
}

static void describe_iommus(const struct dma_map *map)
{
    if (map->iommu_count)
        log_note("IOMMU: %lu unit%s; the first is %s at 0x%" PRIx64,
                 (unsigned long)map->iommu_count, plural(map->iommu_count),
                 iommu_kind_name(map->iommus->kind), map->iommus->registers.base.value);
}

static void describe_console(const struct uart_spec *uart)
{
    if (uart->kind == UART_NONE)
        log_note("UART: none described");
    else if (uart->kind == UART_PL011)
        log_note("UART: PL011 at 0x%" PRIx64 " (%s)", uart->address, uart->source);
    else if (uart->port_io)
        log_note("UART: 16550 at port 0x%" PRIx64 " (%s)", uart->address, uart->source);
    else
        log_note("UART: 16550 at 0x%" PRIx64 ", stride %u, width %u (%s)", uart->address,
                 uart->stride_bytes, uart->access_bytes, uart->source);
}

void platform_describe(const struct platform *platform)
{
    if (platform->identity.serial[0])
        log_note("serial: %s", platform->identity.serial);
    if (platform->identity.uuid[0])
        log_note("UUID: %s", platform->identity.uuid);
    describe_cpus(platform);
    describe_ram(&platform->memory);
    describe_pci(platform);
    describe_iommus(&platform->dma);
    describe_console(&platform->console);
    if (platform->other_watchdog)
        log_note("watchdog: %s describes one that Plumb leaves alone; if it runs, it may reset "
                 "the machine",
                 platform->other_watchdog);
}

void platform_free(struct platform *platform)
{
    for (size_t i = 0; i < platform->function_count; i++)
        free(platform->functions[i].config);
    free(platform->functions);
    free(platform->machine.cpus);
    free(platform->machine.gic.redistributor_regions);
    free(platform->topology.nodes.items);
    free(platform->topology.sockets.items);
    free(platform->ecam);
    free(platform->apertures);
    free(platform->no_map);
    free(platform->dma.iommus);
    free(platform->dma.scopes);
    memmap_free(&platform->memory);
    *platform = (struct platform){0};
}
