#include "drivers/platform/dt_tree.h"

#include <stdlib.h>

#include "drivers/platform/dt.h"

/* 5.2 */
#define MAGIC 0xd00dfeed
#define HEADER_TOTAL_BYTES 4
#define HEADER_STRUCTURE 8
#define HEADER_STRINGS 12
#define HEADER_VERSION 20
#define HEADER_OLDEST_COMPATIBLE 24
#define HEADER_STRINGS_BYTES 32
#define HEADER_STRUCTURE_BYTES 36
#define VERSION 17

/* 5.4.1 */
enum token_kind {
    TOKEN_BEGIN_NODE = 1,
    TOKEN_END_NODE = 2,
    TOKEN_PROPERTY = 3,
    TOKEN_NOP = 4,
    TOKEN_END = 9,
};
#define PROPERTY_LENGTH 4
#define PROPERTY_NAME 8
#define PROPERTY_VALUE 12

struct token {
    uint32_t kind;
    const char *node_name;
    size_t name_offset; /* a property's, in the strings block */
    struct span value;
};

const char *dt_next_string(struct span *list)
{
    const uint8_t *start = list->data;
    const uint8_t *end = list->bytes ? memchr(start, '\0', list->bytes) : NULL;

    if (!end)
        return NULL;
    *list = span_from(*list, (size_t)(end - start) + 1);
    return (const char *)start;
}

/* Takes one token off the stream. False if it is unknown or cut short. */
static bool next_token(struct span *stream, struct token *token)
{
    struct span rest = span_from(*stream, DT_CELL_BYTES);
    size_t bytes = DT_CELL_BYTES;

    *token = (struct token){.kind = (uint32_t)span_be(*stream, 0, 4)};
    switch (token->kind) {
    case TOKEN_BEGIN_NODE:
        token->node_name = dt_next_string(&rest);
        if (!token->node_name)
            return false;
        bytes = stream->bytes - rest.bytes;
        break;
    case TOKEN_PROPERTY:
        token->name_offset = span_be(*stream, PROPERTY_NAME, 4);
        token->value = span_part(*stream, PROPERTY_VALUE, span_be(*stream, PROPERTY_LENGTH, 4));
        if (!token->value.data)
            return false;
        bytes = PROPERTY_VALUE + token->value.bytes;
        break;
    case TOKEN_END_NODE:
    case TOKEN_NOP:
    case TOKEN_END:
        break;
    default:
        return false;
    }
    *stream = span_from(*stream, align_up(bytes, DT_CELL_BYTES));
    return true;
}

static struct span find_property(const struct dt_node *node, const char *name, size_t length)
{
    struct span stream = node ? node->properties : (struct span){0};
    struct token token;

    while (next_token(&stream, &token) &&
           (token.kind == TOKEN_PROPERTY || token.kind == TOKEN_NOP)) {
        struct span found = span_part(node->strings, token.name_offset, length + 1);

        if (token.kind == TOKEN_PROPERTY && span_starts_with(found, name, length) &&
            found.data[length] == '\0')
            return token.value;
    }
    return (struct span){0};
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
    struct span list = dt_property(node, name);
    const char *string;

    for (int index = 0; (string = dt_next_string(&list)); index++) {
        if (strcmp(string, text) == 0)
            return index;
    }
    return -1;
}

/* Checks that there is one root, properly nested, and counts the nodes. */
static enum error check_structure(struct span stream, struct span strings, size_t *count)
{
    struct token token;
    unsigned depth = 0;

    *count = 0;
    while (next_token(&stream, &token)) {
        if (token.kind == TOKEN_END)
            return depth == 0 && *count ? OK : ERR_MALFORMED;
        if (token.kind == TOKEN_NOP)
            continue;
        if (depth == 0 && (token.kind != TOKEN_BEGIN_NODE || *count))
            return ERR_MALFORMED;
        if (token.kind == TOKEN_PROPERTY && token.name_offset >= strings.bytes)
            return ERR_MALFORMED;
        if (token.kind == TOKEN_END_NODE)
            depth--;
        if (token.kind == TOKEN_BEGIN_NODE) {
            if (++depth > DT_MAX_DEPTH)
                return ERR_TOO_LARGE;
            ++*count;
        }
    }
    return ERR_MALFORMED;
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

static void index_structure(struct dt_tree *tree, struct span stream, struct span strings)
{
    struct dt_node *open[DT_MAX_DEPTH];
    unsigned depth = 0;
    struct token token;

    while (next_token(&stream, &token) && token.kind != TOKEN_END) {
        struct dt_node *next = &tree->nodes[tree->count];

        if (token.kind == TOKEN_BEGIN_NODE) {
            *next = (struct dt_node){
                .name = token.node_name,
                .parent = depth ? open[depth - 1] : NULL,
                .properties = stream,
                .strings = strings,
            };
            cache_bus_properties(next);
            open[depth++] = next;
            tree->count++;
        } else if (token.kind == TOKEN_END_NODE && depth) {
            depth--;
            open[depth]->descendants = (size_t)(next - open[depth]) - 1;
        }
    }
}

size_t dt_total_bytes(const void *blob)
{
    struct span start = {blob, HEADER_STRUCTURE};

    return span_be(start, 0, 4) == MAGIC ? span_be(start, HEADER_TOTAL_BYTES, 4) : 0;
}

enum error dt_tree_open(struct dt_tree *tree, const void *blob, size_t bytes)
{
    *tree = (struct dt_tree){0};
    if (bytes < DT_HEADER_BYTES)
        return ERR_MALFORMED;

    struct span all = {blob, dt_total_bytes(blob)};
    if (all.bytes < DT_HEADER_BYTES || all.bytes > bytes)
        return ERR_MALFORMED;
    if (all.bytes > DT_MAX_BYTES)
        return ERR_TOO_LARGE;
    if (span_be(all, HEADER_VERSION, 4) < VERSION ||
        span_be(all, HEADER_OLDEST_COMPATIBLE, 4) > VERSION)
        return ERR_UNSUPPORTED;

    struct span structure =
        span_part(all, span_be(all, HEADER_STRUCTURE, 4), span_be(all, HEADER_STRUCTURE_BYTES, 4));
    struct span strings =
        span_part(all, span_be(all, HEADER_STRINGS, 4), span_be(all, HEADER_STRINGS_BYTES, 4));
    size_t count;
    TRY(check_structure(structure, strings, &count));

    tree->nodes = calloc(count, sizeof(*tree->nodes));
    if (!tree->nodes)
        return ERR_NO_MEMORY;
    index_structure(tree, structure, strings);
    return OK;
}

void dt_tree_close(struct dt_tree *tree)
{
    free(tree->nodes);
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

bool dt_cpu_reg(const struct dt_node *node, size_t index, struct phys_range *range)
{
    if (!dt_reg(node, index, range))
        return false;
    for (const struct dt_node *bus = node->parent; bus->parent; bus = bus->parent) {
        if (!translate_to_parent(bus, &range->base))
            return false;
    }
    return true;
}

bool dt_is_enabled(const struct dt_node *node)
{
    return !dt_property(node, "status").data || dt_string_index(node, "status", "okay") >= 0 ||
           dt_string_index(node, "status", "ok") >= 0;
}
