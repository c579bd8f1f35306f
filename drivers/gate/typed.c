#include "drivers/gate/typed.h"

#include <inttypes.h>
#include <stdlib.h>

#include "drivers/console/log.h"
#include "drivers/gate/checks.h"
#include "drivers/gate/setup.h"
#include "drivers/pci/copy.h"
#include "drivers/pcibus/config.h"
#include "drivers/pcibus/efi_pci.h"

#define PCI_EXPANSION_ROM 0x30

struct enabled {
    const struct pci_function *function;
    struct enabled *next;
};

static struct enabled *enabled;

enum error typed_judge_bar(const struct typed_context *context, const struct grant_request *request,
                           bool writes, struct grant *grant, struct message *refusal)
{
    struct grant_request typed = *request;

    typed.is_memory = true;
    *grant = (struct grant){0};
    TRY(grant_find(context->platform, &request->device, &grant->function, refusal));
    if (!writes)
        return gate_check_reachable(request, grant, refusal);
    TRY(grant_judge(context->platform, context->console, &typed, grant, refusal));
    if (context->dry_run)
        return OK;
    /* Until it is sized, a BAR that firmware has not described is taken to fill its room. */
    TRY(grant_size_bars(context->platform, grant->function));
    return grant_judge(context->platform, context->console, &typed, grant, refusal);
}

static bool touches(const struct grant_request *request, uint64_t offset, uint64_t bytes)
{
    return request->offset < offset + bytes && offset < request->offset + request->bytes;
}

enum error typed_judge_config(const struct typed_context *context,
                              const struct grant_request *request, bool writes,
                              const struct pci_function **function, struct message *refusal)
{
    TRY(grant_find(context->platform, &request->device, function, refusal));

    size_t limit = pci_config_limit(*function);
    if (request->offset >= limit || request->bytes > limit - request->offset)
        return gate_refuse(refusal, "%s 0x%zx",
                           limit < PCI_CONFIG_BYTES ? "this device is harmed by an access from"
                                                    : "configuration space ends at",
                           limit);
    if (!writes)
        return OK;
    TRY(gate_check_function(*function, refusal));
    TRY(gate_check_every_bar(context->platform, context->console, *function, refusal));
    for (unsigned bar = 0; bar < PCI_BAR_COUNT && !request->forced; bar++) {
        if (bar == 0 || (*function)->bars[bar].kind != PCI_BAR_NONE)
            TRY(gate_check_hazard(*function, bar, NULL, refusal));
    }
    if (touches(request, PCI_FIRST_BAR, 4 * PCI_BAR_COUNT) ||
        touches(request, PCI_EXPANSION_ROM, 4))
        return gate_refuse(refusal,
                           "that would move a BAR, and the gate could then judge no access");
    return OK;
}

enum error typed_check_combining(const struct typed_context *context, const struct grant *grant,
                                 struct message *refusal)
{
    for (size_t i = 0; i < context->layout->region_count; i++) {
        if (phys_range_overlaps(grant->range, context->layout->regions[i].range))
            return gate_refuse(refusal, "Plumb has that range mapped uncached, for its own output");
    }
    return grant_check_msix(grant, refusal);
}

static enum error enable_decoding(const struct typed_context *context,
                                  const struct pci_function *function, struct message *refusal)
{
    uint32_t word;

    TRY(pci_config_read32(context->platform, function, PCI_COMMAND, &word));
    if (word == UINT32_MAX)
        return gate_refuse(refusal, PCI_ADDRESS_FORMAT " no longer answers",
                           PCI_ADDRESS_ARGS(function->address));
    if (word & PCI_COMMAND_MEMORY)
        return OK;
    if (context->dry_run)
        return gate_refuse(refusal, PCI_ADDRESS_FORMAT " decodes no memory, and this is a dry run",
                           PCI_ADDRESS_ARGS(function->address));

    /* Recorded first, since a write that fails may still have changed the register. */
    struct enabled *record = malloc(sizeof(*record));
    if (!record)
        return ERR_NO_MEMORY;
    *record = (struct enabled){function, enabled};
    enabled = record;
    log_note(PCI_ADDRESS_FORMAT ": turning memory decoding on, until the monitor ends",
             PCI_ADDRESS_ARGS(function->address));
    return pci_config_change_command(context->platform, function, PCI_COMMAND_MEMORY, 0);
}

/* A reset, or a new bitstream, clears the BAR. Its old address then leads nowhere. */
static enum error check_unmoved(const struct typed_context *context, const struct grant *grant,
                                struct message *refusal)
{
    const struct pci_function *function = grant->function;
    unsigned dwords = function->bars[grant->bar].kind == PCI_BAR_MEM64 ? 2 : 1;

    for (unsigned i = 0; i < dwords; i++) {
        size_t offset = PCI_FIRST_BAR + 4 * (grant->bar + i);
        uint32_t now, then = pci_config_u32(function, offset);

        TRY(pci_config_read32(context->platform, function, offset, &now));
        if (now != then)
            return gate_refuse(refusal,
                               "BAR %u has changed: config+0x%zx was 0x%08" PRIx32
                               " and is 0x%08" PRIx32 "; if the device was reset, reboot",
                               grant->bar, offset, then, now);
    }
    return OK;
}

enum error typed_enable(const struct typed_context *context, const struct grant *grant, bool writes,
                        struct message *refusal)
{
    TRY(check_unmoved(context, grant, refusal));
    TRY(enable_decoding(context, grant->function, refusal));
    for (const struct pci_function *above = grant->function->parent; above; above = above->parent)
        TRY(enable_decoding(context, above, refusal));
    if (!writes || grant->forced || grant->function->class_code != PCI_CLASS_NVME)
        return OK;
    if (efi_pci_serves(grant->function))
        return gate_check_persistence(grant, refusal);
    return gate_refuse(refusal,
                       "BAR %u may be the drive's persistent memory; add :force only if it is not",
                       grant->bar);
}

enum error typed_restore(const struct platform *platform)
{
    enum error first = OK;

    while (enabled) {
        struct enabled *record = enabled;

        first = error_first(
            first, pci_config_change_command(platform, record->function, 0, PCI_COMMAND_MEMORY));
        enabled = record->next;
        free(record);
    }
    return first;
}
