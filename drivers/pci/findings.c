/* Findings about buses, links, payload sizes, logged errors, resizable BARs and hidden devices. */
#include "drivers/pci/findings.h"

#include "arch/paging.h"
#include "drivers/pci/denylist.h"
#include "drivers/pci/errors.h"
#include "drivers/pci/express.h"
#include "drivers/pci/resources.h"

#define STATUS_RECEIVED_MASTER_ABORT BIT(13)

void pci_warn(const struct pci_printer *printer, const struct pci_node *node, const char *kind,
              const char *format, ...)
{
    struct message subject = {0}, text = {0}, line = {0};
    va_list arguments;

    message_add(&subject, PCI_ADDRESS_FORMAT, PCI_ADDRESS_ARGS(node->function->address));
    va_start(arguments, format);
    message_vadd(&text, format, arguments);
    va_end(arguments);
    if (printer->warn) {
        printer->warn(subject.text, kind, text.text);
        return;
    }
    message_add(&line, "WARN %s %s: %s", subject.text, kind, text.text);
    printer->print(printer->context, line.text);
}

static void check_buses(const struct pci_printer *printer, const struct pci_node *node)
{
    struct pci_bridge_buses own, above;

    if (pci_bridge_buses(node->function, &own) != OK)
        return;
    if (own.secondary <= node->function->address.bus || own.subordinate < own.secondary)
        pci_warn(printer, node, "buses", "%02x-%02x is not a range above the bridge's own bus",
                 own.secondary, own.subordinate);
    else if (node->parent && pci_bridge_buses(node->parent->function, &above) == OK &&
             own.subordinate > above.subordinate)
        pci_warn(printer, node, "buses", "%02x-%02x is outside %02x-%02x of " PCI_ADDRESS_FORMAT,
                 own.secondary, own.subordinate, above.secondary, above.subordinate,
                 PCI_ADDRESS_ARGS(node->parent->function->address));
}

/* Checks from the port's side, so that a device with several functions is reported once. */
static void check_link(const struct pci_printer *printer, const struct pci_node *port,
                       const struct pci_express *express)
{
    const struct pci_node *device = port->first_child;
    struct pci_link upper, lower;

    if (!device || !pci_port_faces_down(express->type) ||
        pci_link_read(port->function, &upper) != OK ||
        pci_link_read(device->function, &lower) != OK)
        return;

    unsigned speed_mts = (unsigned)min_u64(upper.max_speed_mts, lower.max_speed_mts);
    unsigned width = (unsigned)min_u64(upper.max_width, lower.max_width);
    if (lower.speed_mts && lower.speed_mts < speed_mts)
        pci_warn(printer, device, "link-speed",
                 "%s GT/s, though it and " PCI_ADDRESS_FORMAT " can both do %s GT/s%s",
                 pci_speed_text(lower.speed_mts).text, PCI_ADDRESS_ARGS(port->function->address),
                 pci_speed_text(speed_mts).text,
                 express->target_speed_mts == lower.speed_mts
                     ? "; the port's target speed holds it there"
                     : "");
    if (lower.width && lower.width < width)
        pci_warn(printer, device, "link-width",
                 "x%u, though it and " PCI_ADDRESS_FORMAT " can both do x%u", lower.width,
                 PCI_ADDRESS_ARGS(port->function->address), width);
}

/* A virtual function uses its parent's size, and an ARI device its first function's (7.5.3.4). */
static bool sets_own_payload(const struct pci_node *node)
{
    if (pci_is_virtual(node->function))
        return false;
    return !node->parent || node == node->parent->first_child ||
           !pci_extended_capability_find(node->function, PCI_EXTENDED_ARI);
}

static void check_payload(const struct pci_printer *printer, const struct pci_node *node,
                          const struct pci_express *own)
{
    struct pci_express above;

    if (!sets_own_payload(node))
        return;
    if (own->payload_bytes > own->max_payload_bytes)
        pci_warn(printer, node, "payload", "set to %u bytes, but it supports only %u",
                 own->payload_bytes, own->max_payload_bytes);
    if (node->parent && pci_express_read(node->parent->function, &above) == OK &&
        above.type != PCI_PORT_TO_PCI && above.payload_bytes != own->payload_bytes)
        pci_warn(printer, node, "payload", "set to %u bytes, but " PCI_ADDRESS_FORMAT " to %u",
                 own->payload_bytes, PCI_ADDRESS_ARGS(node->parent->function->address),
                 above.payload_bytes);
}

static void check_errors(const struct pci_printer *printer, const struct pci_node *node)
{
    struct pci_errors errors = pci_errors_logged(node->function);
    struct message names = {0};

    /* Enumeration sets Received Master Abort in every bridge, so that bit is ignored. */
    errors.bits[PCI_ERRORS_SECONDARY] &= ~STATUS_RECEIVED_MASTER_ABORT;
    if (!pci_errors_any(&errors))
        return;
    pci_errors_summarise(&errors, &names);
    pci_warn(printer, node, "errors", "already logged%s:%s",
             pci_errors_from_probing(&errors) ? ", perhaps by a scan for devices" : "", names.text);
}

/* A GPU then shows the CPU only a part of its memory. */
static void check_resizable(const struct pci_printer *printer, const struct pci_node *node)
{
    struct pci_resizable_bar bars[PCI_BAR_COUNT];
    size_t count = pci_resizable_bars(node->function, false, bars);

    for (size_t i = 0; i < count; i++) {
        unsigned most = bits_to_hold(bars[i].supported_orders >> 1);

        if (bars[i].order < most)
            pci_warn(printer, node, "resizable", "BAR %u has %s, though it can have %s",
                     bars[i].bar, size_text(MIB << bars[i].order).text,
                     size_text(MIB << most).text);
    }
}

enum error pci_findings_print(const struct pci_tree *tree, enum pci_origin origin,
                              const struct pci_printer *printer)
{
    for (size_t i = 0; i < tree->count; i++) {
        const struct pci_node *node = &tree->nodes[i];
        struct pci_express express;

        check_buses(printer, node);
        if (pci_express_read(node->function, &express) == OK) {
            check_link(printer, node, &express);
            check_payload(printer, node, &express);
        }
        check_errors(printer, node);
        check_resizable(printer, node);
        if (pci_is_vmd(node->function))
            pci_warn(printer, node, "hidden", "what is behind Intel VMD is not listed");
    }
    return pci_address_findings_print(tree, origin, printer);
}
