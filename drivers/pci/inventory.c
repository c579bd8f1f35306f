#include "drivers/pci/inventory.h"

#include <inttypes.h>
#include <string.h>

#include "drivers/pci/errors.h"
#include "drivers/pci/express.h"
#include "drivers/pci/resources.h"

#define BUS_FORMAT "%04x:%02x"
#define SPAN_FORMAT "0x%" PRIx64 "-0x%" PRIx64

/* Limits the indentation, so that a line always fits. `parent=` gives the exact tree. */
#define MAX_INDENTED_DEPTH 12
#define LONG_LINE_BYTES 160

struct writer {
    const struct pci_printer *printer;
    const struct pci_node *node;
    const struct pci_function *function;
    struct message line;
};

static void begin(struct writer *writer, const char *record)
{
    writer->line.text[0] = '\0';
    message_add(&writer->line, "PCI %*s" PCI_ADDRESS_FORMAT " %s",
                2 * (int)(min_u64(writer->node->depth, MAX_INDENTED_DEPTH) + 1), "",
                PCI_ADDRESS_ARGS(writer->function->address), record);
}

static void end(const struct writer *writer)
{
    writer->printer->print(writer->printer->context, writer->line.text);
}

static const char *yes_or_no(bool value)
{
    return value ? "yes" : "no";
}

/* Appends an exact size, spelled as the options take it. `amount` is in the unit at that index. */
static void add_size(struct message *line, const char *prefix, uint64_t amount, size_t unit)
{
    static const char *const units[] = {"", "K", "M", "G", "T", "P", "E"};

    for (; is_aligned(amount, KIB) && unit + 1 < COUNT_OF(units); unit++)
        amount /= KIB;
    message_add(line, "%s%" PRIu64 "%s", prefix, amount, units[unit]);
}

static void add_order(struct message *line, const char *prefix, unsigned order)
{
    add_size(line, prefix, BIT(order), 2);
}

static void print_identity(struct writer *writer)
{
    const struct pci_function *function = writer->function;
    const struct pci_node *parent = writer->node->parent;

    begin(writer, "function");
    message_add(&writer->line,
                " id=%04x:%04x class=%06" PRIx32 " revision=%02x parent=", function->vendor_id,
                function->device_id, function->class_code,
                pci_config_u8(function, PCI_REVISION_AND_CLASS));
    if (parent)
        message_add(&writer->line, PCI_ADDRESS_FORMAT, PCI_ADDRESS_ARGS(parent->function->address));
    else
        message_add(&writer->line, BUS_FORMAT, function->address.segment, function->address.bus);
    end(writer);
}

static void print_bridge(struct writer *writer)
{
    struct pci_bridge_buses buses;
    struct pci_span window;

    if (pci_bridge_buses(writer->function, &buses) != OK)
        return;
    begin(writer, "bridge");
    message_add(&writer->line, " buses=%02x-%02x", buses.secondary, buses.subordinate);
    for (unsigned kind = 0; kind < PCI_WINDOW_KINDS; kind++) {
        if (pci_window_read(writer->function, kind, &window))
            message_add(&writer->line, " %s=" SPAN_FORMAT, pci_window_name(kind), window.first,
                        window.last);
    }
    end(writer);
}

static void print_bars(struct writer *writer, const char *record, const struct pci_bar *bars)
{
    for (unsigned i = 0; i < PCI_BAR_COUNT; i++) {
        const struct pci_bar *bar = &bars[i];

        if (bar->kind == PCI_BAR_NONE)
            continue;
        begin(writer, record);
        message_add(&writer->line, " index=%u kind=%s prefetchable=%s bus=0x%" PRIx64, i,
                    pci_bar_kind_name(bar->kind), yes_or_no(bar->prefetchable), bar->bus_address);
        if (pci_bar_extent(bar).bytes)
            message_add(&writer->line, " cpu=0x%" PRIx64, bar->cpu.base.value);
        if (bar->cpu.bytes)
            add_size(&writer->line, " size=", bar->cpu.bytes, 0);
        end(writer);
    }
}

static void print_resizable(struct writer *writer, bool of_vfs)
{
    struct pci_resizable_bar bars[PCI_BAR_COUNT];
    size_t count = pci_resizable_bars(writer->function, of_vfs, bars);

    for (size_t i = 0; i < count; i++) {
        const char *prefix = " supported=";

        begin(writer, of_vfs ? "vf-resizable" : "resizable");
        message_add(&writer->line, " index=%u", bars[i].bar);
        add_order(&writer->line, " size=", bars[i].order);
        for (unsigned order = 0; order < 64; order++) {
            if (bars[i].supported_orders & BIT(order)) {
                add_order(&writer->line, prefix, order);
                prefix = ",";
            }
        }
        end(writer);
    }
}

static void print_fixed_ranges(struct writer *writer)
{
    struct pci_fixed_range ranges[PCI_MAX_FIXED_RANGES];
    size_t count = pci_fixed_ranges(writer->function, ranges);

    for (size_t i = 0; i < count; i++) {
        begin(writer, "fixed");
        message_add(&writer->line, " index=%u properties=0x%02x range=" SPAN_FORMAT,
                    ranges[i].indicator, ranges[i].properties, ranges[i].span.first,
                    ranges[i].span.last);
        end(writer);
    }
}

static void print_capabilities(struct writer *writer)
{
    struct pci_capability_walk walk = {.function = writer->function};
    bool more = pci_capability_next(&walk);

    while (more) {
        begin(writer, "capabilities");
        do {
            const char *name = pci_capability_name(&walk);

            if (name)
                message_add(&writer->line, " 0x%x=%s", walk.offset, name);
            else
                message_add(&writer->line, " 0x%x=0x%02x", walk.offset, walk.id);
            more = pci_capability_next(&walk);
        } while (more && strlen(writer->line.text) < LONG_LINE_BYTES);
        end(writer);
    }
}

static void print_express(struct writer *writer)
{
    struct pci_express express;
    struct pci_link link;

    if (pci_express_read(writer->function, &express) != OK)
        return;
    begin(writer, "express");
    message_add(&writer->line, " type=%s payload=%u max-payload=%u read-request=%u",
                pci_port_type_name(express.type), express.payload_bytes, express.max_payload_bytes,
                express.read_request_bytes);
    end(writer);

    if (pci_link_read(writer->function, &link) != OK)
        return;
    begin(writer, "link");
    message_add(&writer->line, " speed=%s width=%u max-speed=%s max-width=%u",
                pci_speed_text(link.speed_mts).text, link.width,
                pci_speed_text(link.max_speed_mts).text, link.max_width);
    end(writer);
}

static void print_sriov(struct writer *writer)
{
    struct pci_sriov sriov;

    if (pci_sriov_read(writer->function, &sriov) != OK)
        return;
    begin(writer, "sr-iov");
    message_add(&writer->line, " enabled=%s vfs=%u total-vfs=%u offset=%u stride=%u device=%04x",
                yes_or_no(sriov.enabled), sriov.vfs, sriov.total_vfs, sriov.first_offset,
                sriov.stride, sriov.device_id);
    end(writer);
    print_bars(writer, "vf-bar", sriov.bars);
    print_resizable(writer, true);
}

static void print_aer(struct writer *writer)
{
    struct pci_aer aer;

    if (pci_aer_read(writer->function, &aer) != OK)
        return;
    begin(writer, "aer");
    message_add(&writer->line,
                " uncorrectable-mask=0x%" PRIx32 " fatal=0x%" PRIx32 " correctable-mask=0x%" PRIx32,
                aer.uncorrectable_mask, aer.fatal, aer.correctable_mask);
    for (size_t i = 0; aer.has_header && i < COUNT_OF(aer.header); i++)
        message_add(&writer->line, "%s%08" PRIx32, i ? "," : " header=", aer.header[i]);
    end(writer);
}

/* A line for each register, since all their names together would not fit in one. */
static void print_errors(struct writer *writer)
{
    struct pci_errors logged = pci_errors_logged(writer->function);

    for (unsigned i = 0; i < PCI_ERROR_REGISTERS; i++) {
        struct pci_errors one = {0};

        if (!logged.bits[i])
            continue;
        one.bits[i] = logged.bits[i];
        begin(writer, "errors");
        pci_errors_describe(&one, &writer->line);
        end(writer);
    }
}

static void print_function(const struct pci_printer *printer, const struct pci_node *node)
{
    struct writer writer = {.printer = printer, .node = node, .function = node->function};

    print_identity(&writer);
    print_bridge(&writer);
    print_bars(&writer, "bar", node->function->bars);
    print_resizable(&writer, false);
    print_fixed_ranges(&writer);
    print_capabilities(&writer);
    print_express(&writer);
    print_sriov(&writer);
    print_aer(&writer);
    print_errors(&writer);
}

size_t pci_inventory_print(const struct pci_tree *tree, const struct pci_printer *printer)
{
    const struct pci_address *root = NULL;
    size_t printed = 0;

    for (const struct pci_node *node = tree->nodes; node; node = pci_tree_next(node), printed++) {
        const struct pci_address *address = &node->function->address;

        if (!node->parent &&
            (!root || root->segment != address->segment || root->bus != address->bus)) {
            struct message line = {0};

            root = address;
            message_add(&line, "PCI " BUS_FORMAT " root", root->segment, root->bus);
            printer->print(printer->context, line.text);
        }
        print_function(printer, node);
    }
    return printed;
}
