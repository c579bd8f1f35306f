#include "boot/monitor/listing.h"

#include <inttypes.h>

#include "boot/monitor/terminal.h"
#include "drivers/gate/grant.h"
#include "drivers/pci/names.h"
#include "drivers/pci/tree.h"

static void print_function(const struct pci_function *function, unsigned depth)
{
    const char *vendor = pci_vendor_name(function->vendor_id);
    struct message line = {0};

    message_add(&line, "%*s" PCI_ADDRESS_FORMAT "  %04x:%04x  %s", 2 * (int)depth, "",
                PCI_ADDRESS_ARGS(function->address), function->vendor_id, function->device_id,
                pci_class_name(function->class_code));
    if (vendor)
        message_add(&line, ": %s", vendor);
    for (const struct pci_driver **each = __start_plumb_drivers; each < __stop_plumb_drivers;
         each++) {
        if ((*each)->drives(function))
            message_add(&line, " (%s)", (*each)->name);
    }
    terminal_print("%s", line.text);
}

static void print_bar(unsigned index, const struct pci_bar *bar)
{
    struct message line = {0};

    message_add(&line, "  BAR %u: %s%s", index, pci_bar_kind_name(bar->kind),
                bar->prefetchable ? ", prefetchable" : "");
    if (bar->cpu.bytes)
        message_add(&line, ", %s", size_text(bar->cpu.bytes).text);
    if (pci_bar_extent(bar).bytes)
        message_add(&line, ", at 0x%" PRIx64, bar->cpu.base.value);
    else
        message_add(&line, ", with no CPU address");
    terminal_print("%s", line.text);
}

static void print_details(const struct pci_function *function)
{
    struct pci_link link;

    print_function(function, 0);
    for (unsigned i = 0; i < PCI_BAR_COUNT; i++) {
        if (function->bars[i].kind != PCI_BAR_NONE)
            print_bar(i, &function->bars[i]);
    }
    if (pci_link_read(function, &link) == OK)
        terminal_print("  link at the start: x%u at %u MT/s, of x%u at %u MT/s", link.width,
                       link.speed_mts, link.max_width, link.max_speed_mts);
    for (struct pci_capability_walk walk = {.function = function}; pci_capability_next(&walk);) {
        const char *name = pci_capability_name(&walk);

        terminal_print("  config+0x%03x: capability 0x%02x %s", walk.offset, walk.id,
                       name ? name : "");
    }
}

static enum error print_tree(const struct platform *platform)
{
    struct pci_tree tree;

    TRY(pci_tree_build(&tree, platform->functions, platform->function_count));
    if (!tree.count)
        terminal_print("there is no PCI function");
    for (const struct pci_node *node = tree.count ? tree.nodes : NULL; node;
         node = pci_tree_next(node))
        print_function(node->function, node->depth);
    pci_tree_free(&tree);
    return OK;
}

enum error listing_print(const struct platform *platform, const char *device,
                         struct message *problem)
{
    const struct pci_function *found = NULL;
    struct pci_selector selector;

    if (!*device)
        return print_tree(platform);
    if (pci_selector_scan(&device, &selector) != OK || *device) {
        message_add(problem, "expected [SSSS:]BB:DD.F or VVVV:DDDD, as in: pci 03:00.0");
        return ERR_INVALID;
    }
    for (size_t i = 0; i < platform->function_count; i++) {
        if (pci_selects(&selector, &platform->functions[i]))
            print_details(found = &platform->functions[i]);
    }
    /* The gate has the words for a function that is not there. */
    return found ? OK : grant_find(platform, &selector, &found, problem);
}
