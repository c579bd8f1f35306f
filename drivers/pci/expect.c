#include "drivers/pci/expect.h"

#include <string.h>

#include "arch/lib/message.h"
#include "arch/lib/scan.h"
#include "arch/paging.h"
#include "drivers/pci/express.h"

#define MAX_COUNT 65536
#define MAX_LISTED 16
#define SPEED_CODES 16
#define WIDTHS (BIT(1) | BIT(2) | BIT(4) | BIT(8) | BIT(12) | BIT(16) | BIT(32))

/* Accepts only real link speeds, so that a generation's number is not taken for one. */
static enum error scan_speed(const char **cursor, unsigned *speed_mts)
{
    size_t length = strcspn(*cursor, ",");

    for (uint32_t code = 0; code < SPEED_CODES; code++) {
        struct pci_speed_text known = pci_speed_text(pci_link_speed_mts(code));

        if (pci_link_speed_mts(code) && strlen(known.text) == length &&
            scan_literal(cursor, known.text)) {
            *speed_mts = pci_link_speed_mts(code);
            return OK;
        }
    }
    return ERR_MALFORMED;
}

static enum error scan_bar(const char **cursor, struct pci_expectation *expectation)
{
    uint64_t number, bytes;

    TRY(scan_number(cursor, &number));
    if (number >= PCI_BAR_COUNT)
        return ERR_RANGE;
    if (expectation->bars[number].bytes || !scan_literal(cursor, "="))
        return ERR_MALFORMED;
    TRY(scan_size(cursor, &bytes));
    expectation->bars[number].bytes = bytes;
    expectation->bars[number].prefetchable = scan_literal(cursor, ":prefetchable");
    return bytes && is_aligned(bytes, bytes) ? OK : ERR_RANGE;
}

/* A term that comes twice, or that says nothing about this kind of DEVICE, is a mistake. */
static enum error scan_term(const char **cursor, struct pci_expectation *expectation)
{
    bool by_id = expectation->device.by_id;
    uint64_t number;

    if (scan_literal(cursor, "bar"))
        return scan_bar(cursor, expectation);
    if (!expectation->speed_mts && scan_literal(cursor, "speed="))
        return scan_speed(cursor, &expectation->speed_mts);
    if (!by_id && !expectation->id.by_id && scan_literal(cursor, "id=")) {
        TRY(pci_selector_scan(cursor, &expectation->id));
        return expectation->id.by_id ? OK : ERR_MALFORMED;
    }
    if (by_id && !expectation->count && scan_literal(cursor, "count=")) {
        TRY(scan_number(cursor, &number));
        expectation->count = number;
        return number >= 1 && number <= MAX_COUNT ? OK : ERR_RANGE;
    }
    if (!expectation->width && scan_literal(cursor, "width=")) {
        TRY(scan_number(cursor, &number));
        expectation->width = (unsigned)number;
        return number < 64 && WIDTHS & BIT(number) ? OK : ERR_RANGE;
    }
    return ERR_MALFORMED;
}

enum error pci_expectation_parse(const char *text, struct pci_expectation *expectation)
{
    *expectation = (struct pci_expectation){.text = text};
    TRY(pci_selector_scan(&text, &expectation->device));
    while (scan_literal(&text, ","))
        TRY(scan_term(&text, expectation));
    if (!expectation->count)
        expectation->count = 1;
    return *text ? ERR_MALFORMED : OK;
}

struct check {
    const struct pci_expectation *expected;
    const struct pci_printer *printer;
    bool met;
};

static PRINTF_LIKE(3, 4) void unmet(struct check *check, const struct pci_function *function,
                                    const char *format, ...)
{
    struct message line;
    va_list arguments;

    message_start(&line, "--expect=", check->expected->text);
    if (function)
        message_add(&line, PCI_ADDRESS_FORMAT ": ", PCI_ADDRESS_ARGS(function->address));
    va_start(arguments, format);
    message_vadd(&line, format, arguments);
    va_end(arguments);
    check->printer->print(check->printer->context, line.text);
    check->met = false;
}

static void check_link(struct check *check, const struct pci_node *node)
{
    const struct pci_expectation *expected = check->expected;
    const struct pci_function *function = node->function;
    struct pci_express express;
    struct pci_link link;

    if (pci_express_read(function, &express) != OK || pci_link_read(function, &link) != OK) {
        unmet(check, function, "expected a PCI Express link, but it has none");
        return;
    }
    /* The speed and width of a link that is down are undefined, and often look good. */
    if (pci_port_faces_down(express.type) && !node->first_child) {
        unmet(check, function, "expected a link, but nothing is behind the port");
        return;
    }
    if (link.width < expected->width)
        unmet(check, function, "expected x%u, actual x%u; it can do x%u", expected->width,
              link.width, link.max_width);
    if (link.speed_mts < expected->speed_mts)
        unmet(check, function, "expected %s GT/s, actual %s GT/s; it can do %s GT/s",
              pci_speed_text(expected->speed_mts).text, pci_speed_text(link.speed_mts).text,
              pci_speed_text(link.max_speed_mts).text);
}

static void check_bars(struct check *check, const struct pci_function *function)
{
    for (unsigned i = 0; i < PCI_BAR_COUNT; i++) {
        uint64_t bytes = check->expected->bars[i].bytes;
        const struct pci_bar *bar = &function->bars[i];

        if (bytes && bar->cpu.bytes != bytes)
            unmet(check, function, "expected %s in BAR %u, actual %s", size_text(bytes).text, i,
                  bar->cpu.bytes ? size_text(bar->cpu.bytes).text
                  : bar->most_bytes || bar->untranslated
                      ? "unknown: Plumb sizes only a granted function"
                      : "none assigned");
        else if (check->expected->bars[i].prefetchable && !bar->prefetchable)
            unmet(check, function, "BAR %u is not prefetchable", i);
    }
}

bool pci_expectation_check(const struct pci_expectation *expectation, const struct pci_tree *tree,
                           const struct pci_printer *printer)
{
    struct check check = {expectation, printer, true};
    const struct pci_selector *id = &expectation->id;
    struct message list = {0};
    size_t count = 0;

    for (size_t i = 0; i < tree->count; i++) {
        const struct pci_function *function = tree->nodes[i].function;

        if (!pci_selects(&expectation->device, function))
            continue;
        if (++count <= MAX_LISTED)
            message_add(&list, " " PCI_ADDRESS_FORMAT, PCI_ADDRESS_ARGS(function->address));
        if (id->by_id && !pci_selects(id, function))
            unmet(&check, function, "expected %04x:%04x, actual %04x:%04x", id->vendor_id,
                  id->device_id, function->vendor_id, function->device_id);
        check_bars(&check, function);
        if (expectation->width || expectation->speed_mts)
            check_link(&check, &tree->nodes[i]);
    }
    if (count != expectation->count)
        unmet(&check, NULL, "expected %zu function%s, actual %zu%s%s%s", expectation->count,
              expectation->count == 1 ? "" : "s", count, count ? ":" : "", list.text,
              count > MAX_LISTED ? " ..." : "");
    return check.met;
}
