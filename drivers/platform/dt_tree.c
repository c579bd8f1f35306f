#include "drivers/platform/dt_tree.h"

#include <libfdt.h>
#include <stdlib.h>

/* The first version whose header bounds the structure block (5.2). */
#define OLDEST_VERSION 17

const char *dt_next_string(struct span *list)
{
    const uint8_t *start = list->data;
    const uint8_t *end = list->bytes ? memchr(start, '\0', list->bytes) : NULL;

    if (!end)
        return NULL;
    *list = span_from(*list, (size_t)(end - start) + 1);
    return (const char *)start;
}

static struct span find_property(const struct dt_node *node, const char *name, size_t length)
{
    int bytes = 0;
    const void *value =
        node ? fdt_getprop_namelen(node->blob, node->offset, name, (int)length, &bytes) : NULL;

    return (struct span){value, value ? (size_t)bytes : 0};
}

struct span dt_property(const struct dt_node *node, const char *name)
{
    return find_property(node, name, strlen(name));
}

uint32_t dt_u32(const struct dt_node *node, const char *name, uint32_t absent)
{
    struct span value = dt_property(node, name);

    return value.bytes == DT_CELL_BYTES ? (uint32_t)span_be(value, 0, 4) : absent;
}

int dt_string_index(const struct dt_node *node, const char *name, const char *text)
{
    return node ? fdt_stringlist_search(node->blob, node->offset, name, text) : -1;
}

bool dt_has_string(const struct dt_node *node, const char *name, const char *text)
{
    return dt_string_index(node, name, text) >= 0;
}

/* libfdt lets a length of 2 GiB or more wrap round, and measures the name at every lookup. */
static enum error check_property(const void *blob, int offset)
{
    const char *name;
    int bytes;

    if (!fdt_getprop_by_offset(blob, offset, &name, &bytes) || bytes < 0)
        return ERR_MALFORMED;
    return strlen(name) > DT_MAX_NAME_BYTES ? ERR_TOO_LARGE : OK;
}

/* Checks every token and the nesting, which this libfdt has no function for, and counts nodes. */
static enum error check_structure(const void *blob, size_t *count)
{
    unsigned depth = 0;

    *count = 0;
    for (int offset = 0, next;; offset = next) {
        uint32_t token = fdt_next_tag(blob, offset, &next);

        if (token == FDT_END)
            return next >= 0 && depth == 0 && *count ? OK : ERR_MALFORMED;
        if (token == FDT_NOP)
            continue;
        if (depth == 0 && (token != FDT_BEGIN_NODE || *count))
            return ERR_MALFORMED;
        if (token == FDT_PROP)
            TRY(check_property(blob, offset));
        else if (token == FDT_END_NODE)
            depth--;
        else if (++depth > DT_MAX_DEPTH)
            return ERR_TOO_LARGE;
        *count += token == FDT_BEGIN_NODE;
    }
}

static enum error check_header(const void *blob)
{
    int result = fdt_check_header(blob);

    if (result == -FDT_ERR_BADVERSION || fdt_version(blob) < OLDEST_VERSION)
        return ERR_UNSUPPORTED;
    /* libfdt loads tokens as aligned words. */
    return result == 0 && is_aligned(fdt_off_dt_struct(blob), FDT_TAGSIZE) ? OK : ERR_MALFORMED;
}

/* The defaults are those of 2.3.5; a node's interrupt parent is inherited (2.4.1.2). */
static void cache_bus_properties(struct dt_node *node)
{
    node->address_cells = dt_u32(node, "#address-cells", 2);
    node->size_cells = dt_u32(node, "#size-cells", 1);
    node->ranges = dt_property(node, "ranges");
    node->interrupt_parent =
        dt_u32(node, "interrupt-parent", node->parent ? node->parent->interrupt_parent : 0);
}

static enum error index_nodes(struct dt_tree *tree)
{
    struct dt_node *open[DT_MAX_DEPTH + 1] = {0}; /* by depth; the root is at 1 */
    int offset = -1, depth = 0;

    TRY(check_header(tree->blob));
    TRY(check_structure(tree->blob, &tree->count));
    tree->nodes = calloc(tree->count, sizeof(*tree->nodes));
    if (!tree->nodes)
        return ERR_NO_MEMORY;
    for (struct dt_node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
        offset = fdt_next_node(tree->blob, offset, &depth);
        *node = (struct dt_node){.blob = tree->blob,
                                 .offset = offset,
                                 .name = fdt_get_name(tree->blob, offset, NULL),
                                 .parent = open[depth - 1]};
        cache_bus_properties(node);
        open[depth] = node;
        for (int above = 1; above < depth; above++)
            open[above]->descendants++;
    }
    return OK;
}

size_t dt_total_bytes(const void *blob)
{
    struct span start = {blob, DT_HEADER_BYTES};

    if (span_be(start, offsetof(struct fdt_header, magic), 4) != FDT_MAGIC)
        return 0;
    return span_be(start, offsetof(struct fdt_header, totalsize), 4);
}

enum error dt_tree_open(struct dt_tree *tree, const void *blob, size_t bytes)
{
    size_t total_bytes = bytes < DT_HEADER_BYTES ? 0 : dt_total_bytes(blob);

    *tree = (struct dt_tree){0};
    if (total_bytes < DT_HEADER_BYTES || total_bytes > bytes)
        return ERR_MALFORMED;
    if (total_bytes > DT_MAX_BYTES)
        return ERR_TOO_LARGE;
    tree->blob = malloc(total_bytes);
    if (!tree->blob)
        return ERR_NO_MEMORY;
    memcpy(tree->blob, blob, total_bytes);

    enum error error = index_nodes(tree);
    if (error != OK)
        dt_tree_close(tree);
    return error;
}

void dt_tree_close(struct dt_tree *tree)
{
    free(tree->nodes);
    free(tree->blob);
    *tree = (struct dt_tree){0};
}

const struct dt_node *dt_next_child(const struct dt_node *parent, const struct dt_node *previous)
{
    if (!parent)
        return NULL;

    const struct dt_node *next = previous ? previous + previous->descendants + 1 : parent + 1;
    return next <= parent + parent->descendants ? next : NULL;
}

/* An exact name wins over one that only differs by its unit address (2.2.3). */
static const struct dt_node *find_child(const struct dt_node *parent, const char *name,
                                        size_t length)
{
    const struct dt_node *child = NULL, *loose_match = NULL;

    while ((child = dt_next_child(parent, child))) {
        if (strncmp(child->name, name, length) != 0)
            continue;
        if (child->name[length] == '\0')
            return child;
        if (child->name[length] == '@' && !loose_match)
            loose_match = child;
    }
    return loose_match;
}

static size_t component_length(const char *path, size_t length)
{
    const char *slash = memchr(path, '/', length);

    return slash ? (size_t)(slash - path) : length;
}

static const struct dt_node *descend(const struct dt_node *node, const char *path, size_t length)
{
    for (size_t at = 0; node && at < length; at++) {
        size_t name_length = component_length(path + at, length - at);

        if (name_length)
            node = find_child(node, path + at, name_length);
        at += name_length;
    }
    return node;
}

/* Not fdt_path_offset(), which recurses for ever on an alias that names itself. */
const struct dt_node *dt_find(const struct dt_tree *tree, const char *path, size_t length)
{
    static const char aliases[] = "aliases";
    const struct dt_node *start = tree->nodes;
    size_t alias_length = component_length(path, length);

    if (alias_length) {
        const struct dt_node *list = find_child(start, aliases, strlen(aliases));
        struct span value = find_property(list, path, alias_length);
        const char *target = dt_next_string(&value);

        start = target ? descend(start, target, strlen(target)) : NULL;
    }
    return descend(start, path + alias_length, length - alias_length);
}

/* Takes a number of up to two cells off the list. */
static bool take_cells(struct span *list, uint32_t cells, uint64_t *value)
{
    size_t bytes = (size_t)cells * DT_CELL_BYTES;

    if (bytes > sizeof(*value) || bytes > list->bytes)
        return false;
    *value = span_be(*list, 0, bytes);
    *list = span_from(*list, bytes);
    return true;
}

bool dt_reg(const struct dt_node *node, size_t index, struct phys_range *range)
{
    const struct dt_node *bus = node->parent;
    if (!bus || bus->address_cells == 0)
        return false;

    size_t entry_bytes = ((size_t)bus->address_cells + bus->size_cells) * DT_CELL_BYTES;
    struct span entry = span_from(dt_property(node, "reg"), index * entry_bytes);
    return take_cells(&entry, bus->address_cells, &range->base.value) &&
           take_cells(&entry, bus->size_cells, &range->bytes);
}

/* 2.3.8: empty `ranges` pass every address as it is, and absent ones pass none. */
static bool translate_to_parent(const struct dt_node *bus, paddr_t *address)
{
    struct span list = bus->ranges;
    uint64_t child, parent, bytes;

    if (list.bytes == 0)
        return list.data != NULL;
    for (unsigned i = 0; i < DT_MAX_BUS_RANGES; i++) {
        if (!take_cells(&list, bus->address_cells, &child) ||
            !take_cells(&list, bus->parent->address_cells, &parent) ||
            !take_cells(&list, bus->size_cells, &bytes))
            break;
        if (address->value >= child && address->value - child < bytes) {
            address->value = parent + (address->value - child);
            return address->value >= parent;
        }
    }
    return false;
}

bool dt_to_cpu(const struct dt_node *bus, paddr_t *address)
{
    for (; bus->parent; bus = bus->parent) {
        if (!translate_to_parent(bus, address))
            return false;
    }
    return true;
}

bool dt_cpu_reg(const struct dt_node *node, size_t index, struct phys_range *range)
{
    return dt_reg(node, index, range) && dt_to_cpu(node->parent, &range->base);
}

bool dt_is_compatible(const struct dt_node *node, const char *const *models)
{
    for (; *models; models++) {
        if (dt_has_string(node, "compatible", *models))
            return true;
    }
    return false;
}

const char *dt_model(const struct dt_node *node)
{
    struct span list = dt_property(node, "compatible");
    const char *model = dt_next_string(&list);

    return model ? model : "no model";
}

bool dt_is_enabled(const struct dt_node *node)
{
    return !dt_property(node, "status").data || dt_has_string(node, "status", "okay") ||
           dt_has_string(node, "status", "ok");
}
