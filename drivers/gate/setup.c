#include "drivers/gate/setup.h"

#include "drivers/console/log.h"
#include "drivers/pci/denylist.h"
#include "drivers/pcibus/assign.h"
#include "drivers/pcibus/direct.h"
#include "drivers/pcibus/locate.h"

static bool is_sized(const struct pci_function *function)
{
    for (size_t i = 0; i < PCI_BAR_COUNT; i++) {
        if (function->bars[i].sized_bytes)
            return true;
    }
    return false;
}

enum error grant_size_bars(const struct platform *platform, const struct pci_function *function)
{
    if (!pci_is_direct(function) || is_sized(function))
        return OK;

    enum error error = pci_direct_size(&platform->functions[function - platform->functions]);
    if (error != OK)
        log_note(PCI_ADDRESS_FORMAT ": cannot size its BARs: %s",
                 PCI_ADDRESS_ARGS(function->address), error_text(error));
    pci_locate_bars(platform);
    return error;
}

enum error grant_check_beside_firmware(const struct grants *grants, struct message *refusal)
{
    for (size_t i = 0; i < grants->device_count; i++) {
        const struct pci_function *function = grants->devices[i].function;

        if (!pci_is_direct(function) || !(pci_leads_to_disks(function) || pci_is_network(function)))
            continue;
        message_add(refusal,
                    PCI_ADDRESS_FORMAT ": firmware may be driving it, and has no PCI protocol by "
                                       "which to let go; add --takeover",
                    PCI_ADDRESS_ARGS(function->address));
        return ERR_DENIED;
    }
    return OK;
}

static bool is_named(const struct pci_function *function, struct other_grants named)
{
    for (size_t i = 0; i < named.bar_count; i++) {
        if (pci_selects(&named.bars[i].device, function))
            return true;
    }
    for (size_t i = 0; i < named.device_count; i++) {
        if (pci_selects(&named.devices[i].device, function))
            return true;
    }
    return false;
}

static bool may_assign(const struct pci_function *function, struct other_grants named)
{
    /* Host and ISA bridges keep other things in their BARs, and decode whatever they are told. */
    bool is_other_bridge = function->class_code >> 16 == PCI_BASE_CLASS_BRIDGE &&
                           function->header_type != PCI_HEADER_BRIDGE;

    if (!pci_is_direct(function) || function->may_hold_volume || is_other_bridge ||
        pci_capability_find(function, PCI_CAPABILITY_ENHANCED_ALLOCATION))
        return false;
    return !(pci_config_u16(function, PCI_COMMAND) & PCI_COMMAND_MEMORY) ||
           pci_first_unassigned_bar(function) < PCI_BAR_COUNT || is_named(function, named);
}

enum error grant_assign_pci(struct platform *platform, struct other_grants named)
{
    size_t sized = 0;

    TRY(pci_assign_buses(platform));
    for (size_t i = 0; i < platform->function_count; i++) {
        if (may_assign(&platform->functions[i], named)) {
            TRY(grant_size_bars(platform, &platform->functions[i]));
            sized++;
        }
    }
    log_note("--assign-pci: sized %zu of %zu functions, and left the others as firmware has them",
             sized, platform->function_count);
    return pci_assign_bars(platform);
}
