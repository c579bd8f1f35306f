#include "drivers/platform/builder.h"

#include <inttypes.h>
#include <stdlib.h>

#include "arch/lib/sort.h"
#include "drivers/console/log.h"

#define UART_REGISTERS 8

void *with_room_for_one_more(void *items, size_t count, size_t item_bytes)
{
    if (count & (count - 1))
        return items;
    return realloc(items, (count ? 2 * count : 1) * item_bytes);
}

/* Returns from the calling function if the array cannot grow. */
#define APPEND(array, count, limit, item)                                 \
    do {                                                                  \
        if ((count) >= (limit))                                           \
            return ERR_TOO_LARGE;                                         \
        void *grown = with_room_for_one_more(array, count, sizeof(item)); \
        if (!grown)                                                       \
            return ERR_NO_MEMORY;                                         \
        (array) = grown;                                                  \
        (array)[(count)++] = (item);                                      \
    } while (0)

enum error platform_add_cpu(struct platform *platform, struct machine_cpu cpu)
{
    APPEND(platform->machine.cpus, platform->machine.cpu_count, PLATFORM_MAX_CPUS, cpu);
    return OK;
}

enum error platform_add_place(struct cpu_places *places, struct cpu_place place)
{
    APPEND(places->items, places->count, TOPOLOGY_MAX_PLACES, place);
    return OK;
}

struct listed_cpu {
    struct machine_cpu cpu;
    size_t position;
};

static int by_position(const void *left, const void *right)
{
    const struct listed_cpu *a = left, *b = right;

    return (a->position > b->position) - (a->position < b->position);
}

static int by_id_then_position(const void *left, const void *right)
{
    const struct listed_cpu *a = left, *b = right;

    if (a->cpu.id == b->cpu.id)
        return by_position(a, b);
    return a->cpu.id < b->cpu.id ? -1 : 1;
}

enum error platform_drop_duplicate_cpus(struct platform *platform)
{
    struct machine *machine = &platform->machine;
    if (machine->cpu_count < 2)
        return OK;

    struct listed_cpu *list = calloc(machine->cpu_count, sizeof(*list));
    if (!list)
        return ERR_NO_MEMORY;
    for (size_t i = 0; i < machine->cpu_count; i++)
        list[i] = (struct listed_cpu){machine->cpus[i], i};
    sort(list, machine->cpu_count, sizeof(*list), by_id_then_position);

    size_t kept = 1;
    for (size_t i = 1; i < machine->cpu_count; i++) {
        if (list[i].cpu.id != list[kept - 1].cpu.id)
            list[kept++] = list[i];
    }
    sort(list, kept, sizeof(*list), by_position);
    for (size_t i = 0; i < kept; i++)
        machine->cpus[i] = list[i].cpu;
    machine->cpu_count = kept;
    free(list);
    return OK;
}

enum error platform_add_ecam(struct platform *platform, struct ecam_window window)
{
    uint64_t start = window.base.value + window.first_bus * ECAM_BYTES_PER_BUS;
    uint64_t end = window.base.value + (window.last_bus + 1u) * ECAM_BYTES_PER_BUS;

    if (start == 0 || end <= start || window.last_bus < window.first_bus) {
        log_note("ignored an impossible ECAM window: %04x:%02x-%02x at 0x%" PRIx64, window.segment,
                 window.first_bus, window.last_bus, window.base.value);
        return OK;
    }
    APPEND(platform->ecam, platform->ecam_count, PLATFORM_MAX_RANGES, window);
    return OK;
}

enum error platform_add_aperture(struct platform *platform, struct pci_aperture aperture)
{
    if (phys_range_end(aperture.cpu) > aperture.cpu.base.value &&
        aperture.bus_address + aperture.cpu.bytes > aperture.bus_address)
        APPEND(platform->apertures, platform->aperture_count, PLATFORM_MAX_RANGES, aperture);
    return OK;
}

enum error platform_add_redistributors(struct platform *platform, struct phys_range region)
{
    struct machine_gic *gic = &platform->machine.gic;

    if (region.base.value == 0 || phys_range_end(region) <= region.base.value) {
        log_note("ignored an impossible GIC redistributor region at 0x%" PRIx64, region.base.value);
        return OK;
    }
    APPEND(gic->redistributor_regions, gic->redistributor_region_count, PLATFORM_MAX_RANGES,
           region);
    return OK;
}

enum error platform_add_no_map(struct platform *platform, struct phys_range range)
{
    range.bytes = min_u64(range.bytes, UINT64_MAX - range.base.value);
    APPEND(platform->no_map, platform->no_map_count, PLATFORM_MAX_RANGES, range);
    return OK;
}

enum error platform_add_iommu(struct platform *platform, struct iommu_spec unit, size_t *index)
{
    struct dma_map *map = &platform->dma;
    uint64_t base = unit.registers.base.value;

    for (*index = 0; *index < map->iommu_count; ++*index) {
        if (map->iommus[*index].registers.base.value == base)
            return OK;
    }
    /* A unit with bad registers stays listed, so that its devices are not given to another. */
    if (!base || phys_range_end(unit.registers) < base ||
        !is_aligned(base, unit.kind == IOMMU_SMMU_V3 ? SMMU_PAGE_BYTES : 4 * KIB))
        unit.registers.bytes = 0;
    APPEND(map->iommus, map->iommu_count, PLATFORM_MAX_RANGES, unit);
    return OK;
}

enum error platform_add_dma_scope(struct platform *platform, struct dma_scope scope)
{
    if (scope.reserved.base.value >= BIT(63) || scope.reserved.bytes >= BIT(62))
        return ERR_RANGE;
    APPEND(platform->dma.scopes, platform->dma.scope_count, PLATFORM_MAX_RANGES, scope);
    return OK;
}

enum error platform_end_dma_map(struct platform *platform, enum error error)
{
    if (error != OK) {
        platform->dma.incomplete = true;
        log_note("firmware's description of the IOMMUs is damaged: %s", error_text(error));
    }
    return error == ERR_NO_MEMORY ? error : OK;
}

static bool is_register_width(unsigned bytes)
{
    return bytes == 1 || bytes == 2 || bytes == 4;
}

/* Why the UART must be left alone, or NULL. */
static const char *uart_defect(struct uart_spec uart)
{
    if (uart.address == 0)
        return "a placeholder";
    if (uart.kind == UART_NONE)
        return "an unknown kind of UART";
    if (!is_register_width(uart.stride_bytes) || !is_register_width(uart.access_bytes) ||
        uart.access_bytes > uart.stride_bytes)
        return "unsupported register width";

    bool possible;
    if (uart.port_io)
        possible = uart.kind == UART_16550 && uart.address <= BIT(16) - UART_REGISTERS;
    else
        possible = uart.address >= 4 * KIB && uart.address < BIT(52) &&
                   uart.address != UINT32_MAX && is_aligned(uart.address, uart.access_bytes);
    return possible ? NULL : "an impossible address";
}

void platform_offer_console(struct platform *platform, struct uart_spec uart)
{
    const char *defect = uart_defect(uart);

    if (defect)
        log_note("%s: no console at 0x%" PRIx64 ": %s", uart.source, uart.address, defect);
    else
        platform->console = uart;
}
