#include "drivers/gate/grant.h"

#include <inttypes.h>
#include <string.h>

#include "arch/lib/scan.h"
#include "drivers/console/log.h"
#include "drivers/gate/checks.h"
#include "drivers/pci/denylist.h"
#include "drivers/pcibus/assign.h"
#include "drivers/pcibus/direct.h"
#include "drivers/pcibus/efi_pci.h"

#define NEEDS_ASSIGNING ", which needs --assign-pci in a run that is not dry"
#define MAX_LISTED 16
#define SUGGESTION_ALIGNMENT (4 * KIB)

/* NVM Express Base Specification 1.4, 3.1: CAP.PMRS and PMRCAP. */
#define NVME_CAPABILITIES_UPPER 0x04
#define NVME_HAS_PERSISTENT_REGION BIT(56 - 32)
#define NVME_REGION_CAPABILITIES 0xe00

enum error grant_parse(const char *text, struct grant_request *request)
{
    uint64_t bar;

    *request = (struct grant_request){.text = text};
    TRY(pci_selector_scan(&text, &request->device));
    if (!scan_literal(&text, "/"))
        return ERR_MALFORMED;
    TRY(scan_number(&text, &bar));
    if (bar >= PCI_BAR_COUNT)
        return ERR_RANGE;
    request->bar = (unsigned)bar;
    request->whole_bar = !scan_literal(&text, "@");
    if (!request->whole_bar) {
        TRY(scan_size(&text, &request->offset));
        if (!scan_literal(&text, "+"))
            return ERR_MALFORMED;
        TRY(scan_size(&text, &request->bytes));
    }
    request->forced = scan_literal(&text, ":force");
    request->is_memory = !request->forced && scan_literal(&text, ":memory");
    request->is_write_only = scan_literal(&text, ":write-only");
    return *text ? ERR_MALFORMED : OK;
}

enum error gate_refuse(struct message *refusal, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    message_vadd(refusal, format, arguments);
    va_end(arguments);
    return ERR_DENIED;
}

static struct message where_else(const struct platform *platform)
{
    struct message text = {0};

    for (size_t i = 0; i < platform->function_count && !text.text[0]; i++) {
        if (pci_is_unnumbered(&platform->functions[i]))
            message_add(&text,
                        "; firmware gave the bridge " PCI_ADDRESS_FORMAT " no bus" NEEDS_ASSIGNING,
                        PCI_ADDRESS_ARGS(platform->functions[i].address));
    }
    if (platform->other_pci_hosts.text[0])
        message_add(&text, "; Plumb cannot search behind %s", platform->other_pci_hosts.text);
    return text;
}

enum error grant_find(const struct platform *platform, const struct pci_selector *selector,
                      const struct pci_function **found, struct message *refusal)
{
    struct message list = {0};
    size_t matches = 0;

    for (size_t i = 0; i < platform->function_count; i++) {
        const struct pci_function *function = &platform->functions[i];

        if (!pci_selects(selector, function))
            continue;
        *found = function;
        if (++matches <= MAX_LISTED)
            message_add(&list, " " PCI_ADDRESS_FORMAT, PCI_ADDRESS_ARGS(function->address));
    }
    if (matches == 0)
        return gate_refuse(refusal, "no PCI function has that %s%s",
                           selector->by_id ? "ID" : "address", where_else(platform).text);
    if (matches > 1)
        return gate_refuse(refusal, "%zu functions match; name one by its address:%s%s", matches,
                           list.text, matches > MAX_LISTED ? " ..." : "");
    return OK;
}

enum error gate_check_function(const struct pci_function *function, struct message *refusal)
{
    if (function->header_type != PCI_HEADER_ENDPOINT ||
        function->class_code >> 16 == PCI_BASE_CLASS_BRIDGE)
        return gate_refuse(refusal, PCI_ADDRESS_FORMAT " is a bridge",
                           PCI_ADDRESS_ARGS(function->address));
    if (function->holds_boot_volume)
        return gate_refuse(refusal, PCI_ADDRESS_FORMAT " holds the boot volume",
                           PCI_ADDRESS_ARGS(function->address));
    if (function->holds_log_file)
        return gate_refuse(refusal, PCI_ADDRESS_FORMAT " holds the log file",
                           PCI_ADDRESS_ARGS(function->address));
    if (function->may_hold_volume)
        return gate_refuse(
            refusal,
            PCI_ADDRESS_FORMAT
            " may hold the boot volume or the log file: firmware does not say which function does",
            PCI_ADDRESS_ARGS(function->address));
    return OK;
}

static bool is_usable_memory(const struct pci_bar *bar)
{
    return pci_bar_is_memory(bar) && pci_bar_extent(bar).bytes;
}

static const char *why_absent(const struct pci_function *function)
{
    if (pci_is_virtual(function))
        return "is a virtual function's, and not mapped";
    if (pci_capability_find(function, PCI_CAPABILITY_ENHANCED_ALLOCATION))
        return "is left to Enhanced Allocation, and not mapped";
    return pci_is_direct(function) ? "is absent, or else unassigned" NEEDS_ASSIGNING : "is absent";
}

static const char *why_unusable(const struct pci_function *function, const struct pci_bar *bar)
{
    if (bar->kind == PCI_BAR_IO)
        return "is in I/O space";
    if (bar->kind == PCI_BAR_NONE)
        return why_absent(function);
    if (bar->untranslated)
        return "has no CPU address: firmware's tables do not state its host bridge's windows";
    return pci_is_direct(function) ? "is unassigned" NEEDS_ASSIGNING
                                   : "was not assigned an address by firmware";
}

/* Turning decoding on would make every BAR answer, wherever it lies. */
static enum error check_other_bars(const struct pci_function *function, struct message *refusal)
{
    unsigned index = pci_first_unassigned_bar(function);

    if (index == PCI_BAR_COUNT || !pci_is_direct(function) ||
        pci_config_u16(function, PCI_COMMAND) & PCI_COMMAND_MEMORY)
        return OK;
    return gate_refuse(refusal, "BAR %u of " PCI_ADDRESS_FORMAT " is unassigned" NEEDS_ASSIGNING,
                       index, PCI_ADDRESS_ARGS(function->address));
}

static enum error check_bar(const struct pci_function *function, unsigned index,
                            struct message *refusal)
{
    if (index >= PCI_BAR_COUNT)
        return gate_refuse(refusal, "there is no BAR %u", index);

    const struct pci_bar *bar = &function->bars[index];
    if (is_usable_memory(bar))
        return check_other_bars(function, refusal);

    struct message usable = {0};
    for (unsigned i = 0; i < PCI_BAR_COUNT; i++) {
        if (is_usable_memory(&function->bars[i]))
            message_add(&usable, " %u", i);
    }
    return gate_refuse(refusal, "BAR %u of " PCI_ADDRESS_FORMAT " %s; its memory BARs:%s", index,
                       PCI_ADDRESS_ARGS(function->address), why_unusable(function, bar),
                       usable.text[0] ? usable.text : " none");
}

static enum error place_range(const struct grant_request *request, struct grant *grant,
                              struct message *refusal)
{
    const struct pci_bar *whole = &grant->function->bars[request->bar];
    struct phys_range bar = pci_bar_extent(whole);
    uint64_t offset = request->whole_bar ? 0 : request->offset;
    uint64_t bytes = request->whole_bar ? bar.bytes : request->bytes;

    if (bytes == 0)
        return gate_refuse(refusal, "the length is zero");
    if (offset >= bar.bytes || bytes > bar.bytes - offset)
        return gate_refuse(refusal,
                           "the range ends outside BAR %u, which has %s0x%" PRIx64 " bytes",
                           request->bar, whole->cpu.bytes ? "" : "at most ", bar.bytes);
    grant->bar = request->bar;
    grant->offset = offset;
    grant->range = (struct phys_range){paddr_add(bar.base, offset), bytes};
    return OK;
}

/* No bytes if the area is in another BAR. */
static struct phys_range area_range(const struct grant *grant, struct pci_bar_area area)
{
    if (area.bar != grant->bar)
        return (struct phys_range){0};
    return (struct phys_range){paddr_add(grant->function->bars[area.bar].cpu.base, area.offset),
                               area.bytes};
}

/* The longest run of whole pages in `within` that touches neither area. It may have no bytes. */
static struct phys_range longest_clear_range(struct phys_range within,
                                             const struct phys_range areas[2])
{
    const uint64_t starts[] = {within.base.value, phys_range_end(areas[0]),
                               phys_range_end(areas[1])};
    struct phys_range longest = {0};

    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        uint64_t start = align_up(max_u64(starts[i], within.base.value), SUGGESTION_ALIGNMENT);
        uint64_t end = phys_range_end(within);

        for (size_t j = 0; j < 2; j++) {
            if (areas[j].bytes && phys_range_end(areas[j]) > start)
                end = min_u64(end, areas[j].base.value);
        }
        end = align_down(end, SUGGESTION_ALIGNMENT);
        if (end > start && end - start > longest.bytes)
            longest = (struct phys_range){paddr(start), end - start};
    }
    return longest;
}

/* A write to the table makes the device send interrupts to any address (PCIe 6.0, 7.7.2). */
enum error grant_check_msix(const struct grant *grant, struct message *refusal)
{
    struct pci_msix_areas msix;
    enum error error = pci_msix_areas(grant->function, &msix);

    if (error == ERR_NOT_FOUND)
        return OK;
    if (error != OK)
        return gate_refuse(refusal, "its capabilities do not tell where an MSI-X table may be: %s",
                           error_text(error));

    const struct phys_range areas[] = {area_range(grant, msix.table), area_range(grant, msix.pba)};
    bool hits_table = phys_range_overlaps(grant->range, areas[0]);
    if (!hits_table && !phys_range_overlaps(grant->range, areas[1]))
        return OK;

    const struct pci_bar_area *hit = hits_table ? &msix.table : &msix.pba;
    message_add(refusal, "the range overlaps the MSI-X %s at 0x%" PRIx64 "+0x%" PRIx64 "; ",
                hits_table ? "table" : "pending bit array", hit->offset, hit->bytes);

    /* A range inside the one that the operator named is the safer suggestion. */
    struct phys_range bar = pci_bar_extent(&grant->function->bars[grant->bar]);
    struct phys_range clear = longest_clear_range(grant->range, areas);
    if (!clear.bytes)
        clear = longest_clear_range(bar, areas);
    if (!clear.bytes)
        return gate_refuse(refusal, "no page of this BAR is clear of MSI-X");
    return gate_refuse(refusal, "@0x%" PRIx64 "+0x%" PRIx64 " is clear of MSI-X",
                       clear.base.value - bar.base.value, clear.bytes);
}

static enum error check_machine(const struct platform *platform, const struct uart_spec *console,
                                struct phys_range range, struct message *refusal)
{
    if (memmap_overlaps_ram(&platform->memory, range))
        return gate_refuse(refusal, "the range, at 0x%" PRIx64 ", overlaps RAM", range.base.value);
    if (memmap_overlaps_persistent(&platform->memory, range))
        return gate_refuse(refusal, "the range overlaps persistent memory");
    if (phys_range_overlaps(range, uart_registers(console)))
        return gate_refuse(refusal, "the range overlaps the console, %s",
                           uart_describe(console).text);
    return OK;
}

/* A read of a BAR that nothing answers can end in a machine check, or in a reset. */
static enum error check_power(const struct pci_function *function, struct message *refusal)
{
    for (; function; function = function->parent) {
        size_t power = pci_capability_find(function, PCI_CAPABILITY_POWER);
        unsigned state = pci_config_u8(function, power + PCI_POWER_CONTROL) & PCI_POWER_STATE;

        if (power && state && pci_capability_fits(function, power, PCI_POWER_CONTROL + 1))
            return gate_refuse(refusal, PCI_ADDRESS_FORMAT " is powered down, in D%u",
                               PCI_ADDRESS_ARGS(function->address), state);
    }
    return OK;
}

enum error gate_check_hazard(const struct pci_function *function, unsigned bar, const char *driver,
                             struct message *refusal)
{
    const char *hazard = pci_denylisted(function, bar, driver);

    return hazard ? gate_refuse(refusal, "BAR %u belongs to %s%s", bar, hazard,
                                driver ? "" : "; add :force only if the range is scratch")
                  : OK;
}

/* Such a BAR most often holds registers, where a test pattern may start DMA or an erase. */
static enum error refuse_registers(const struct grant *grant, struct message *refusal)
{
    return gate_refuse(
        refusal,
        "BAR %u is not prefetchable, so it probably holds registers; add :memory only if "
        "the range is plain memory",
        grant->bar);
}

/* A drive that does not decode its registers passes, so grant_enable() asks again. */
enum error gate_check_persistence(const struct grant *grant, struct message *refusal)
{
    uint32_t upper, region;

    if (grant->forced || grant->function->class_code != PCI_CLASS_NVME)
        return OK;
    /* Firmware need not have mapped the registers that would tell. */
    if (pci_is_direct(grant->function))
        return gate_refuse(
            refusal, "BAR %u may be the drive's persistent memory; add :force only if it is not",
            grant->bar);

    enum error error = efi_pci_read_register(grant->function, NVME_CAPABILITIES_UPPER, &upper);
    if (error == ERR_NOT_FOUND || (error == OK && !(upper & NVME_HAS_PERSISTENT_REGION)))
        return OK;
    if (error == OK)
        error = efi_pci_read_register(grant->function, NVME_REGION_CAPABILITIES, &region);
    if (error == OK && bit_field(region, 7, 5) != grant->bar)
        return OK;
    return gate_refuse(refusal, "BAR %u %s the drive's persistent memory", grant->bar,
                       error == OK ? "is" : "may be");
}

enum error gate_check_reachable(const struct grant_request *request, struct grant *grant,
                                struct message *refusal)
{
    TRY(check_bar(grant->function, request->bar, refusal));
    TRY(place_range(request, grant, refusal));
    return check_power(grant->function, refusal);
}

enum error grant_judge_register(const struct platform *platform, const struct uart_spec *console,
                                const struct grant_request *request, struct grant *grant,
                                struct message *refusal)
{
    grant->forced = request->forced;
    grant->is_write_only = request->is_write_only;
    TRY(gate_check_function(grant->function, refusal));
    TRY(gate_check_reachable(request, grant, refusal));
    return check_machine(platform, console, grant->range, refusal);
}

enum error grant_judge(const struct platform *platform, const struct uart_spec *console,
                       const struct grant_request *request, struct grant *grant,
                       struct message *refusal)
{
    TRY(grant_judge_register(platform, console, request, grant, refusal));

    /* Gives both reasons at once, so that following the advice on one does not hit the other. */
    enum error error = grant_check_msix(grant, refusal);
    const char *joint = error == OK ? "" : ", but ";
    if (!request->forced && pci_denylisted(grant->function, grant->bar, NULL)) {
        message_add(refusal, "%s", joint);
        error = gate_check_hazard(grant->function, grant->bar, NULL, refusal);
    } else if (!request->forced && !request->is_memory &&
               !grant->function->bars[grant->bar].prefetchable) {
        message_add(refusal, "%s", joint);
        error = refuse_registers(grant, refusal);
    }
    return error == OK ? gate_check_persistence(grant, refusal) : error;
}

struct message grant_describe(const struct grant *grant)
{
    struct message text = {0};

    message_add(&text, PCI_ADDRESS_FORMAT " BAR %u, 0x%" PRIx64 "+0x%" PRIx64 ", at 0x%" PRIx64,
                PCI_ADDRESS_ARGS(grant->function->address), grant->bar, grant->offset,
                grant->range.bytes, grant->range.base.value);
    return text;
}

enum error grant_enable(const struct grant *grant)
{
    struct message refusal = {0};

    TRY(pci_is_direct(grant->function) ? pci_direct_enable(grant->function, PCI_COMMAND_MEMORY)
                                       : efi_pci_enable_memory(grant->function));

    enum error error = gate_check_persistence(grant, &refusal);
    if (error != OK)
        log_note("%s", refusal.text);
    return error;
}

enum error grant_resolve(const struct platform *platform, const struct uart_spec *console,
                         const struct grant_request *requests, size_t count, struct grant *grants,
                         struct message *refusal)
{
    for (size_t i = 0; i < count; i++) {
        struct grant *grant = &grants[i];

        message_start(refusal, "--bar=", requests[i].text);
        TRY(grant_find(platform, &requests[i].device, &grant->function, refusal));
        TRY(grant_judge(platform, console, &requests[i], grant, refusal));
        for (size_t j = 0; j < i; j++) {
            if (phys_range_overlaps(grant->range, grants[j].range))
                return gate_refuse(refusal, "the range overlaps --bar=%s", requests[j].text);
        }
    }
    *refusal = (struct message){0};
    return OK;
}

enum error grant_parse_device(const char *text, bool binding, struct device_request *request)
{
    uint64_t bar;

    *request = (struct device_request){.text = text};
    TRY(pci_selector_scan(&text, &request->device));
    if (!binding)
        return *text ? ERR_MALFORMED : OK;
    if (!scan_literal(&text, "/"))
        return ERR_MALFORMED;
    TRY(scan_number(&text, &bar));
    if (bar >= PCI_BAR_COUNT)
        return ERR_RANGE;
    if (!scan_literal(&text, ":") || !*text)
        return ERR_MALFORMED;
    request->bar = (unsigned)bar;
    request->driver = text;
    return OK;
}

static enum error find_driver(struct driver_list list, const struct device_request *request,
                              struct device_grant *grant, struct message *refusal)
{
    struct message names = {0};

    for (size_t i = 0; i < list.count; i++) {
        const struct pci_driver *driver = list.drivers[i];

        if (driver->open_nic)
            continue;
        message_add(&names, " %s", driver->name);
        if (request->driver ? strcmp(driver->name, request->driver) == 0
                            : driver->drives(grant->function)) {
            grant->driver = driver;
            grant->bar = request->driver ? request->bar : driver->bar;
            return OK;
        }
    }
    if (request->driver)
        return gate_refuse(refusal, "there is no such driver; Plumb has:%s", names.text);
    return gate_refuse(refusal,
                       "no driver knows %04x:%04x, of class %06" PRIx32 "; --bind takes:%s",
                       grant->function->vendor_id, grant->function->device_id,
                       grant->function->class_code, names.text);
}

enum error gate_check_every_bar(const struct platform *platform, const struct uart_spec *console,
                                const struct pci_function *function, struct message *refusal)
{
    for (size_t bar = 0; bar < PCI_BAR_COUNT; bar++) {
        if (is_usable_memory(&function->bars[bar]))
            TRY(check_machine(platform, console, pci_bar_extent(&function->bars[bar]), refusal));
    }
    return OK;
}

const struct pci_driver grant_port_driver = {.name = "designware"};

enum error grant_judge_device(const struct platform *platform, const struct uart_spec *console,
                              struct driver_list drivers, const struct device_request *request,
                              struct device_grant *grant, struct message *refusal)
{
    if (!request->driver && pci_designware_counters(grant->function)) {
        grant->driver = &grant_port_driver;
        return check_power(grant->function, refusal);
    }
    TRY(gate_check_function(grant->function, refusal));
    TRY(find_driver(drivers, request, grant, refusal));
    TRY(check_bar(grant->function, grant->bar, refusal));
    TRY(check_power(grant->function, refusal));
    TRY(gate_check_hazard(grant->function, grant->bar, grant->driver->name, refusal));
    return gate_check_every_bar(platform, console, grant->function, refusal);
}

enum error grant_resolve_devices(const struct platform *platform, const struct uart_spec *console,
                                 struct driver_list drivers, const struct device_request *requests,
                                 size_t count, struct device_grant *grants, struct message *refusal)
{
    for (size_t i = 0; i < count; i++) {
        struct device_grant *grant = &grants[i];

        message_start(refusal, requests[i].driver ? "--bind=" : "--device=", requests[i].text);
        grant->ordinal = 0;
        TRY(grant_find(platform, &requests[i].device, &grant->function, refusal));
        TRY(grant_judge_device(platform, console, drivers, &requests[i], grant, refusal));
        for (size_t j = 0; j < i; j++) {
            if (grants[j].function == grant->function)
                return gate_refuse(refusal, "%s names the same function", requests[j].text);
            grant->ordinal += grants[j].driver == grant->driver;
        }
    }
    *refusal = (struct message){0};
    return OK;
}

enum error grant_check_nic(const struct platform *platform, const struct uart_spec *console,
                           const struct pci_function *function, struct other_grants others,
                           struct message *refusal)
{
    struct pci_function but_for_booting = *function;

    but_for_booting.holds_boot_volume = false;
    but_for_booting.may_hold_volume = false;
    TRY(gate_check_function(&but_for_booting, refusal));
    if (!pci_is_network(function))
        return gate_refuse(refusal, PCI_ADDRESS_FORMAT " is not a NIC: its class is %06" PRIx32,
                           PCI_ADDRESS_ARGS(function->address), function->class_code);
    for (size_t i = 0; i < others.bar_count; i++) {
        if (pci_selects(&others.bars[i].device, function))
            return gate_refuse(refusal, "--bar=%s names the same function", others.bars[i].text);
    }
    for (size_t i = 0; i < others.device_count; i++) {
        if (pci_selects(&others.devices[i].device, function))
            return gate_refuse(refusal, "it is given to a driver as %s", others.devices[i].text);
    }
    return gate_check_every_bar(platform, console, function, refusal);
}
