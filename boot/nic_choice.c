#include "boot/nic_choice.h"

#include <string.h>

#define MAX_PORTS 32

struct search {
    const struct options *options;
    const struct platform *platform;
    const struct uart_spec *console;
    bool (*drives)(const struct pci_function *function);
    struct nic_choice *choice;
    struct snp_port ports[MAX_PORTS];
    size_t port_count;
};

static enum error pass_gate(const struct search *search, const struct pci_function *function,
                            struct message *refusal)
{
    const struct options *options = search->options;
    struct other_grants others = {options->bars, options->bar_count, options->devices,
                                  options->device_count};

    if (function)
        TRY(grant_check_nic(search->platform, search->console, function, others, refusal));
    if (!search->drives || (function && search->drives(function)))
        return OK;
    message_add(refusal, "after --takeover Plumb drives only virtio-net and the 82574 (e1000e)");
    return ERR_DENIED;
}

static bool will_do(const struct search *search, const struct pci_function *function)
{
    struct message unused = {0};

    return pass_gate(search, function, &unused) == OK;
}

/* Picks firmware's port with the wanted MAC, or else its first. `function` narrows the search. */
static bool pick_port(struct search *search, const struct pci_function *function)
{
    const struct nic_request *request = &search->options->net.nic;

    search->port_count = efi_snp_list(search->platform, search->ports, MAX_PORTS);
    for (size_t i = 0; i < search->port_count; i++) {
        const struct snp_port *port = &search->ports[i];

        if ((!function || port->function == function) &&
            (!request->by_mac || memcmp(port->mac, request->mac, NIC_MAC_BYTES) == 0)) {
            *search->choice = (struct nic_choice){port->function, *port};
            return true;
        }
    }
    return false;
}

static bool has_port(const struct search *search, const struct pci_function *function)
{
    for (size_t i = 0; i < search->port_count; i++) {
        if (search->ports[i].function == function)
            return true;
    }
    return false;
}

/* Has firmware start its driver if need be, and stop it again if this is not the NIC. */
static bool pick_port_of(struct search *search, const struct pci_function *function)
{
    if (pick_port(search, function))
        return true;
    if (has_port(search, function) || search->options->tests.dry_run || !efi_snp_connect(function))
        return false;
    if (pick_port(search, function))
        return true;
    efi_snp_disconnect(function);
    return false;
}

static bool pick_function(struct search *search, const struct pci_function *function)
{
    const struct options *options = search->options;

    /* Only firmware's driver can tell a MAC address before the NIC is Plumb's. */
    if (options->net.nic.by_mac || !(search->drives || options->tests.dry_run))
        return pick_port_of(search, function);
    *search->choice = (struct nic_choice){.function = function};
    return true;
}

static bool pick_first_function(struct search *search)
{
    for (size_t i = 0; i < search->platform->function_count; i++) {
        const struct pci_function *function = &search->platform->functions[i];

        if (will_do(search, function) && pick_function(search, function))
            return true;
    }
    return false;
}

static bool pick_started_port(struct search *search, bool only_if_booted)
{
    search->port_count = efi_snp_list(search->platform, search->ports, MAX_PORTS);
    for (size_t i = 0; i < search->port_count; i++) {
        const struct snp_port *port = &search->ports[i];

        if ((port->booted || !only_if_booted) && will_do(search, port->function)) {
            *search->choice = (struct nic_choice){port->function, *port};
            return true;
        }
    }
    return false;
}

static enum error choose_by_mac(struct search *search, struct message *refusal)
{
    if (pick_port(search, NULL) || pick_first_function(search))
        return pass_gate(search, search->choice->function, refusal);
    message_add(refusal, "firmware knows no NIC with that address; name one by its location");
    return ERR_DENIED;
}

static enum error choose_by_location(struct search *search, struct message *refusal)
{
    const struct pci_function *function;

    TRY(grant_find(search->platform, &search->options->net.nic.device, &function, refusal));
    TRY(pass_gate(search, function, refusal));
    if (pick_function(search, function))
        return OK;
    message_add(refusal, "firmware has no driver for it");
    return ERR_DENIED;
}

enum error nic_choose(const struct options *options, const struct platform *platform,
                      const struct uart_spec *console,
                      bool (*drives)(const struct pci_function *function),
                      struct nic_choice *choice, struct message *refusal)
{
    struct search search = {options, platform, console, drives, .choice = choice};
    const struct nic_request *request = &options->net.nic;

    if (request->text) {
        message_start(refusal, "--nic=", request->text);
        return request->by_mac ? choose_by_mac(&search, refusal)
                               : choose_by_location(&search, refusal);
    }
    if (pick_started_port(&search, true) || pick_first_function(&search) ||
        pick_started_port(&search, false))
        return OK;
    return ERR_NOT_FOUND;
}
