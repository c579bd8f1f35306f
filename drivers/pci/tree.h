/* The snapshot's functions as a tree: which bridge each one is behind. */
#pragma once

#include "drivers/pci/pci.h"

struct pci_node {
    const struct pci_function *function;
    struct pci_node *parent; /* NULL on a root bus */
    struct pci_node *first_child;
    struct pci_node *next_sibling; /* the functions of all root buses are siblings */
    unsigned depth;                /* 0 on a root bus */
};

struct pci_tree {
    struct pci_node *nodes; /* in the order of the functions, so the first is on a root bus */
    size_t count;
};

/* Where the lines of an inventory or of its findings go. */
struct pci_printer {
    void (*print)(void *context, const char *line);
    void *context;
    /* Optional. It then takes the warnings, in place of `print`. */
    void (*warn)(const char *subject, const char *kind, const char *text);
};

/*
 * Sets each `parent`, in linear time. The functions must be sorted and decoded. Whatever bus
 * numbers the bridges hold, a parent comes before its children, so a walk up ends.
 */
void pci_functions_link(struct pci_function *functions, size_t count);

/* The functions must be linked, and must outlive the tree. ERR_NO_MEMORY leaves an empty one. */
MUST_CHECK enum error pci_tree_build(struct pci_tree *tree, const struct pci_function *functions,
                                     size_t count);
void pci_tree_free(struct pci_tree *tree);

/* Depth first, from the tree's `nodes` until NULL. */
const struct pci_node *pci_tree_next(const struct pci_node *node);
