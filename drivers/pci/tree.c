#include "drivers/pci/tree.h"

#include <stdlib.h>
#include <string.h>

#define BUS_COUNT 256

/* For each bus of one segment, the bridge that leads to it. */
struct bus_owners {
    const struct pci_function *bridge[BUS_COUNT];
    bool is_secondary[BUS_COUNT];
};

/*
 * Virtual functions may lie on buses that are no bridge's secondary bus. Such a bus goes to the
 * deepest bridge whose range has it, which is the last in address order.
 */
static void claim_buses(struct bus_owners *owners, const struct pci_function *function)
{
    struct pci_bridge_buses buses;

    /* A parent is thus always on a lower bus than its child, and there can be no cycle. */
    if (pci_bridge_buses(function, &buses) != OK || buses.secondary <= function->address.bus)
        return;
    for (unsigned bus = buses.secondary; bus == buses.secondary || bus <= buses.subordinate;
         bus++) {
        if (!owners->is_secondary[bus])
            owners->bridge[bus] = function;
    }
    owners->is_secondary[buses.secondary] = true;
}

void pci_functions_link(struct pci_function *functions, size_t count)
{
    struct bus_owners owners;

    for (size_t i = 0; i < count; i++) {
        if (i == 0 || functions[i].address.segment != functions[i - 1].address.segment)
            memset(&owners, 0, sizeof(owners));
        functions[i].parent = owners.bridge[functions[i].address.bus];
        claim_buses(&owners, &functions[i]);
    }
}

/* Backwards, so that each list comes out in address order. */
static void link_siblings(struct pci_tree *tree)
{
    struct pci_node *first_on_root = NULL;

    for (size_t i = tree->count; i-- > 0;) {
        struct pci_node *node = &tree->nodes[i];
        struct pci_node **first = node->parent ? &node->parent->first_child : &first_on_root;

        node->next_sibling = *first;
        *first = node;
    }
}

enum error pci_tree_build(struct pci_tree *tree, const struct pci_function *functions, size_t count)
{
    *tree = (struct pci_tree){0};
    if (count == 0)
        return OK;
    tree->nodes = calloc(count, sizeof(*tree->nodes));
    if (!tree->nodes)
        return ERR_NO_MEMORY;
    tree->count = count;

    for (size_t i = 0; i < count; i++) {
        struct pci_node *node = &tree->nodes[i];

        node->function = &functions[i];
        node->parent = functions[i].parent ? &tree->nodes[functions[i].parent - functions] : NULL;
        node->depth = node->parent ? node->parent->depth + 1 : 0;
    }
    link_siblings(tree);
    return OK;
}

void pci_tree_free(struct pci_tree *tree)
{
    free(tree->nodes);
    *tree = (struct pci_tree){0};
}

const struct pci_node *pci_tree_next(const struct pci_node *node)
{
    if (node->first_child)
        return node->first_child;
    while (node && !node->next_sibling)
        node = node->parent;
    return node ? node->next_sibling : NULL;
}
