/*
 * A flattened device tree (Devicetree Specification 0.4, chapters 2 and 5), read by libfdt. The
 * nodes are indexed once, because libfdt scans the whole blob to find a node's parent.
 */
#pragma once

#include "arch/lib/error.h"
#include "drivers/platform/span.h"

#define DT_CELL_BYTES 4
#define DT_HEADER_BYTES 40
#define DT_MAX_BYTES (4 * MIB)
#define DT_MAX_NAME_BYTES 1024 /* of a property */
#define DT_MAX_DEPTH 64
#define DT_MAX_BUS_RANGES 256

struct dt_node {
    const char *name;
    const struct dt_node *parent; /* NULL for the root */
    size_t descendants;           /* they follow this node in the tree's array */
    const void *blob;
    int offset; /* libfdt's handle for the node */

    /* What its children need to read their addresses and interrupts, looked up once. */
    uint32_t address_cells;
    uint32_t size_cells;
    uint32_t interrupt_parent;
    struct span ranges;
};

struct dt_tree {
    void *blob;            /* a copy, since libfdt needs an alignment that firmware may not give */
    struct dt_node *nodes; /* depth first, starting with the root */
    size_t count;
};

/* The size that a blob's header states, or 0 without the magic number. */
size_t dt_total_bytes(const void *blob);

/* Checks the whole blob and indexes it. `bytes` is how much may be read. */
enum error dt_tree_open(struct dt_tree *tree, const void *blob, size_t bytes);
void dt_tree_close(struct dt_tree *tree);

/* The child after `previous`, the first one after NULL, or NULL. A NULL parent has none. */
const struct dt_node *dt_next_child(const struct dt_node *parent, const struct dt_node *previous);

/* Takes a path that starts at the root or with an alias. Unit addresses may be left out. */
const struct dt_node *dt_find(const struct dt_tree *tree, const char *path, size_t length);

/* The value has no data if the node is NULL or lacks the property. */
struct span dt_property(const struct dt_node *node, const char *name);
uint32_t dt_u32(const struct dt_node *node, const char *name, uint32_t absent);

/* Takes the first string off a list of them. NULL at its end. */
const char *dt_next_string(struct span *list);

/* The position of the text in a list of strings. Negative if it is not there. */
int dt_string_index(const struct dt_node *node, const char *name, const char *text);
bool dt_has_string(const struct dt_node *node, const char *name, const char *text);

/* Whether `compatible` has one of the models, a list that ends in NULL. */
bool dt_is_compatible(const struct dt_node *node, const char *const *models);

/* The first string of `compatible`, for a message. */
const char *dt_model(const struct dt_node *node);

bool dt_is_enabled(const struct dt_node *node);

/* One entry of `reg`, in the parent bus's addresses. False if absent or wider than 64 bits. */
bool dt_reg(const struct dt_node *node, size_t index, struct phys_range *range);

/* Translates an address on the bus. False if it or a bus above has no `ranges` entry for that. */
bool dt_to_cpu(const struct dt_node *bus, paddr_t *address);

/* As dt_reg(), in the CPU's addresses. */
bool dt_cpu_reg(const struct dt_node *node, size_t index, struct phys_range *range);
