#include "drivers/device/device.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "drivers/console/log.h"
#include "drivers/pcibus/config.h"
#include "mm/dma_direct.h"
#include "mm/live.h"

/* Functions that could not be stopped. Turning bus mastering on would let one write again. */
static struct lost_function {
    const struct pci_function *function;
    struct lost_function *next;
} * lost_functions;

static enum error change_command(const struct device_claim *claim,
                                 const struct pci_function *function, uint16_t set, uint16_t clear)
{
    enum error error = pci_config_change_command(claim->platform, function, set, clear);

    if (error != OK)
        log_note(PCI_ADDRESS_FORMAT ": cannot %s 0x%x in the command register: %s",
                 PCI_ADDRESS_ARGS(function->address), set ? "set" : "clear", set | clear,
                 error_text(error));
    return error;
}

/* Firmware may leave a bridge closed, or close it on its way out. Opened ones stay open. */
static enum error enable_path(const struct device_claim *claim, uint16_t bits)
{
    for (const struct pci_function *function = claim->device.function; function;
         function = function->parent)
        TRY(change_command(claim, function, bits, 0));
    return OK;
}

static enum error allow_dma(struct device *device, bool allowed)
{
    struct device_claim *claim = (struct device_claim *)device;

    if (!allowed)
        return device_stop_dma(claim);
    TRY(claim->backend->allow_dma(claim));
    return enable_path(claim, PCI_COMMAND_MASTER);
}

enum error device_stop_dma(struct device_claim *claim)
{
    return claim->held ? change_command(claim, claim->device.function, 0, PCI_COMMAND_MASTER) : OK;
}

static enum error check_combining(const struct device *device, unsigned bar, uint64_t offset,
                                  struct phys_range range)
{
    struct grant window = {device->function, bar, offset, range, .forced = false};
    struct message refusal = {0};

    if (!is_aligned(range.base.value | range.bytes, device->page_bytes))
        return ERR_ALIGNMENT;

    enum error error = grant_check_msix(&window, &refusal);
    if (error != OK)
        log_note("%s: %s", device->name, refusal.text);
    return error;
}

enum error device_locate(const struct device *device, unsigned bar, uint64_t offset, uint64_t bytes,
                         struct phys_range *range)
{
    const struct pci_bar *whole = &device->function->bars[bar % PCI_BAR_COUNT];

    if (bar >= PCI_BAR_COUNT || whole->kind == PCI_BAR_IO || bytes == 0 ||
        offset >= whole->cpu.bytes || bytes > whole->cpu.bytes - offset)
        return ERR_RANGE;
    *range = (struct phys_range){paddr_add(whole->cpu.base, offset), bytes};
    return OK;
}

static enum error map(struct device *device, unsigned bar, uint64_t offset, uint64_t bytes,
                      enum page_type type, vaddr_t *start)
{
    struct device_claim *claim = (struct device_claim *)device;
    size_t slot = DEVICE_MAX_MAPPINGS;
    struct phys_range range;

    TRY(device_locate(device, bar, offset, bytes, &range));

    uint64_t first = align_down(range.base.value, device->page_bytes);
    struct phys_range pages = {paddr(first),
                               align_up(phys_range_end(range), device->page_bytes) - first};

    if (type == PAGE_WC)
        TRY(check_combining(device, bar, offset, range));
    for (size_t i = 0; i < DEVICE_MAX_MAPPINGS; i++) {
        if (!claim->mappings[i].pages.bytes)
            slot = i;
        else if (claim->mappings[i].type != type &&
                 phys_range_overlaps(claim->mappings[i].pages, pages))
            return ERR_BUSY;
    }
    if (slot == DEVICE_MAX_MAPPINGS)
        return ERR_TOO_LARGE;

    vaddr_t *place = &claim->mappings[slot].start;
    TRY(mm_reserve(pages.bytes, 0, place));
    TRY(mm_map(mm_active(),
               &(struct mm_mapping){*place, pages.base, pages.bytes, type | PAGE_WRITE, 0}));
    claim->mappings[slot].pages = pages;
    claim->mappings[slot].type = type;
    *start = vaddr_add(*place, range.base.value - first);
    return OK;
}

static enum error unmap(struct device *device, vaddr_t start)
{
    struct device_claim *claim = (struct device_claim *)device;

    for (size_t i = 0; i < DEVICE_MAX_MAPPINGS; i++) {
        uint64_t bytes = claim->mappings[i].pages.bytes;

        if (start.value - claim->mappings[i].start.value < bytes) {
            claim->mappings[i].pages.bytes = 0;
            return mm_unmap(mm_active(), claim->mappings[i].start, bytes);
        }
    }
    return ERR_NOT_FOUND;
}

static void remember_as_lost(const struct pci_function *function)
{
    struct lost_function *lost = malloc(sizeof(*lost));

    if (!lost)
        return;
    *lost = (struct lost_function){function, lost_functions};
    lost_functions = lost;
}

static enum error check_is_not_lost(const struct device *device)
{
    for (const struct lost_function *lost = lost_functions; lost; lost = lost->next) {
        if (lost->function == device->function) {
            log_note("%s: an earlier test could not stop it, so it is left alone", device->name);
            return ERR_BUSY;
        }
    }
    return OK;
}

static enum error check_is_awake(struct device_claim *claim)
{
    const struct pci_function *function = claim->device.function;
    uint16_t power = pci_capability_find(function, PCI_CAPABILITY_POWER);
    uint32_t command = UINT32_MAX;
    uint32_t control = 0;
    enum error error = pci_config_read32(claim->platform, function, PCI_COMMAND, &command);

    if (error == OK && power)
        error = pci_config_read32(claim->platform, function, power + PCI_POWER_CONTROL, &control);
    if (!claim->held)
        claim->had_memory = command & PCI_COMMAND_MEMORY;
    if (error != OK)
        log_note("%s: its configuration space is out of reach: %s", claim->device.name,
                 error_text(error));
    else if (command == UINT32_MAX)
        log_note("%s: its configuration space reads as all ones", claim->device.name);
    else if (control & PCI_POWER_STATE)
        log_note("%s: it is powered down, in D%" PRIu32, claim->device.name,
                 control & PCI_POWER_STATE);
    else
        return OK;
    return error != OK ? error : ERR_DEVICE;
}

struct message device_why_no_iommu(const struct device_backend *backend,
                                   const struct platform *platform,
                                   const struct device_grant *grant)
{
    struct message text = {0};

    if (grant)
        text = iommu_unavailable(platform, grant->function);
    else
        message_add(&text, "%sno device that can do DMA was named with --device",
                    platform->dma.iommu_count ? "" : "firmware describes no IOMMU; ");
    if (backend->why_no_iommu)
        message_add(&text, "%s%s", text.text[0] ? "; " : "", backend->why_no_iommu);
    return text;
}

enum error device_take(struct device_claim *claim, const struct device_backend *backend,
                       const struct platform *platform, const struct device_grant *grant)
{
    *claim = (struct device_claim){
        .device = {.function = grant->function,
                   .bar = grant->bar,
                   .dma = &claim->direct,
                   .iommu = &claim->iommu,
                   .map = map,
                   .unmap = unmap,
                   .page_bytes = paging_page_bytes(mm_active()->format),
                   .allow_dma = allow_dma},
        .backend = backend,
        .platform = platform,
        .direct = dma_direct_domain(),
    };
    snprintf(claim->device.name, sizeof(claim->device.name), grant->ordinal ? "%s%u" : "%s",
             grant->driver->name, grant->ordinal + 1);

    TRY(check_is_not_lost(&claim->device));
    TRY(check_is_awake(claim));
    TRY(backend->take(claim));
    claim->held = true;
    /* Again, as firmware's driver may power it down on its way out. */
    TRY(check_is_awake(claim));
    TRY(device_stop_dma(claim));
    TRY(backend->route_dma(claim));
    return enable_path(claim, PCI_COMMAND_MEMORY);
}

enum error device_give_back(struct device_claim *claim)
{
    if (!claim->held)
        return OK;

    enum error stopped = device_stop_dma(claim);
    bool usable = stopped == OK && !claim->device.out_of_control;
    enum error closed = iommu_close(&claim->iommu, !usable);

    if (!usable) {
        log_note("%s: it may still be at work, so firmware does not get it back; reset the machine "
                 "before anything else uses it",
                 claim->device.name);
        remember_as_lost(claim->device.function);
        return error_first(stopped, closed);
    }
    if (!claim->had_memory)
        TRY(change_command(claim, claim->device.function, 0, PCI_COMMAND_MEMORY));
    TRY(claim->backend->give_back(claim));
    /* Firmware goes by its own record, which need not know that decoding was on. */
    if (claim->had_memory)
        TRY(change_command(claim, claim->device.function, PCI_COMMAND_MEMORY, 0));
    return closed;
}
