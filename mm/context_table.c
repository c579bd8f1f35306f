#include "mm/context_table.h"

#include <inttypes.h>
#include <stdlib.h>

/* The CPU's record of one level, or of the root slots. The device never sees it. */
struct context_node {
    struct context_node *parent; /* or the next in table->kept */
    struct dma_buffer memory;
    uint32_t width;
    uint32_t used; /* slots that are not zero, so that nothing ever scans for siblings */
    union {
        struct context_node *child;
        uint64_t references; /* in a chunk */
    } slots[];
};

static bool is_width(uint64_t count)
{
    return count > 0 && count <= CONTEXT_MAX_WIDTH;
}

static enum error check_shape(const struct context_shape *shape)
{
    if (!shape->objects || !shape->object_bytes || shape->hops > CONTEXT_MAX_HOPS ||
        !is_width(shape->chunk_bytes / shape->object_bytes) || !is_width(shape->root_slots))
        return ERR_INVALID;
    if (shape->hops && (!is_width(shape->fan_out) || !is_aligned(shape->fan_out, shape->fan_out) ||
                        !shape->entry_bytes || !is_aligned(shape->entry_bytes, sizeof(uint64_t))))
        return ERR_INVALID;

    /* By division, as the capacity itself may not fit in 64 bits. */
    uint64_t last = (shape->objects - 1) / (shape->chunk_bytes / shape->object_bytes);
    for (unsigned hop = 0; hop < shape->hops; hop++)
        last /= shape->fan_out;
    return last < shape->root_slots ? OK : ERR_RANGE;
}

enum error context_shape_fit(struct context_shape *shape)
{
    struct context_shape grown = *shape;
    enum error error = check_shape(&grown);

    while (error == ERR_RANGE) {
        if (__builtin_mul_overflow(grown.chunk_bytes, 2, &grown.chunk_bytes) ||
            !is_width(grown.chunk_bytes / grown.object_bytes))
            return ERR_RANGE;
        error = check_shape(&grown);
    }
    *shape = grown;
    return error;
}

static size_t record_bytes(uint32_t width)
{
    return sizeof(struct context_node) + width * sizeof(uint64_t);
}

static struct context_node *new_node(struct context_table *table, uint32_t width)
{
    struct context_node *node = calloc(1, record_bytes(width));

    if (node) {
        node->width = width;
        table->held_bytes += record_bytes(width);
    }
    return node;
}

static enum error free_node(struct context_table *table, struct context_node *node)
{
    table->held_bytes -= record_bytes(node->width) + node->memory.bytes;

    enum error error = dma_free(table->device.memory, &node->memory);
    if (error != OK)
        table->device.ops->log("%s: cannot free a level: %s", table->device.name,
                               error_text(error));
    free(node);
    return error;
}

enum error context_table_init(struct context_table *table, struct context_shape shape,
                              struct context_device device)
{
    *table = (struct context_table){.device = device, .shape = shape};
    TRY(check_shape(&shape));
    table->chunk_objects = shape.chunk_bytes / shape.object_bytes;
    table->fan_shift = shape.hops ? (unsigned)__builtin_ctz(shape.fan_out) : 0;
    table->root = new_node(table, shape.root_slots);
    return table->root ? OK : ERR_NO_MEMORY;
}

/* The index, in its parent, of this step's level on the way to the chunk. */
static size_t slot_of(const struct context_table *table, unsigned step, uint64_t chunk)
{
    uint64_t number = chunk >> (table->shape.hops - step) * table->fan_shift;

    return step ? number & (table->shape.fan_out - 1) : number;
}

/* The deepest node on the way to the chunk. *steps is the number of levels that exist. */
static ALWAYS_INLINE struct context_node *descend(const struct context_table *table, uint64_t chunk,
                                                  unsigned *steps)
{
    struct context_node *node = table->root;

    for (*steps = 0; *steps <= table->shape.hops; ++*steps) {
        struct context_node *child = node->slots[slot_of(table, *steps, chunk)].child;

        if (!child)
            break;
        node = child;
    }
    return node;
}

static void link_child(struct context_table *table, struct context_node *parent, unsigned step,
                       uint64_t object, struct context_node *child)
{
    const struct context_device *device = &table->device;
    size_t slot = slot_of(table, step, object / table->chunk_objects);

    parent->slots[slot].child = child;
    parent->used += child ? 1 : -1;
    if (step == 0)
        return;

    uint64_t *entry = (uint64_t *)parent->memory.cpu + slot * (table->shape.entry_bytes / 8);
    /* One store, as the device may be reading. dma_alloc() ordered the child's zeros before it. */
    __atomic_store_n(entry, child ? device->ops->entry(device->owner, step, child->memory.bus) : 0,
                     __ATOMIC_RELAXED);
    dma_to_device(device->memory, entry, sizeof(*entry));
}

/* If the clear fails, only this level is kept: it is empty, so the device can reach no other. */
static enum error remove_level(struct context_table *table, struct context_node *node,
                               unsigned step, uint64_t object)
{
    const struct context_device *device = &table->device;

    link_child(table, node->parent, step, object, NULL);

    enum error error = device->ops->clear(device->owner, step, object);
    if (error == OK)
        return free_node(table, node);
    device->ops->log("%s: clearing step %u (hops: %u) for object 0x%" PRIx64
                     " failed: %s; 0x%" PRIx64 "+0x%" PRIx64 " stays out of use",
                     device->name, step, table->shape.hops, object, error_text(error),
                     node->memory.bus, node->memory.bytes);
    table->last_failed_clear = (struct context_failure){error, step, object};
    table->held_bytes -= node->memory.bytes;
    table->kept_bytes += node->memory.bytes;
    node->parent = table->kept;
    table->kept = node;
    return error;
}

/* Removes the level if it is empty, and each parent that this empties. */
static enum error prune(struct context_table *table, struct context_node *node, unsigned step,
                        uint64_t object)
{
    enum error first = OK;

    for (; node != table->root && !node->used; step--) {
        struct context_node *parent = node->parent;

        first = error_first(first, remove_level(table, node, step, object));
        node = parent;
    }
    return first;
}

static enum error new_level(struct context_table *table, unsigned step, struct context_node **made)
{
    const struct context_shape *shape = &table->shape;
    bool is_chunk = step == shape->hops;
    uint64_t bytes = is_chunk ? shape->chunk_bytes : (uint64_t)shape->fan_out * shape->entry_bytes;

    *made = new_node(table, is_chunk ? table->chunk_objects : shape->fan_out);
    if (!*made)
        return ERR_NO_MEMORY;
    /* Devices index with the low address bits, so a level is aligned to its size. */
    TRY(dma_alloc(table->device.memory, bytes, BIT(bits_to_hold(bytes - 1)), &(*made)->memory));
    table->held_bytes += (*made)->memory.bytes;
    return OK;
}

/* Adds the levels below *node, from step `first` on, and leaves the chunk in *node. */
static NOINLINE enum error grow(struct context_table *table, struct context_node **node,
                                unsigned first, uint64_t object)
{
    const struct context_device *device = &table->device;
    struct context_node *made[CONTEXT_MAX_HOPS + 1] = {0};
    enum error error = OK;

    /* Allocates every level first, so that the device sees no change if memory runs out. */
    for (unsigned step = first; step <= table->shape.hops && error == OK; step++)
        error = new_level(table, step, &made[step]);

    for (unsigned step = first; step <= table->shape.hops && made[step]; step++) {
        if (error != OK) {
            error = error_first(error, free_node(table, made[step]));
            continue;
        }
        made[step]->parent = *node;
        link_child(table, *node, step, object, made[step]);
        *node = made[step];
        error = device->ops->set(device->owner, step, object, (*node)->memory.bus);
        if (error != OK) {
            device->ops->log("%s: setting step %u (hops: %u) for object 0x%" PRIx64 " failed: %s",
                             device->name, step, table->shape.hops, object, error_text(error));
            /* Clears the failed step too, as the device may have read its entry already. */
            error = error_first(error, prune(table, *node, step, object));
        }
    }
    return error;
}

static void *object_in(const struct context_table *table, const struct context_node *chunk,
                       size_t place)
{
    return (char *)chunk->memory.cpu + place * table->shape.object_bytes;
}

static bool is_in_range(const struct context_table *table, uint64_t object)
{
    return table->root && object < table->shape.objects;
}

enum error context_get(struct context_table *table, uint64_t object, void **memory)
{
    unsigned steps;

    *memory = NULL;
    if (!is_in_range(table, object))
        return ERR_RANGE;

    size_t place = object % table->chunk_objects;
    struct context_node *node = descend(table, object / table->chunk_objects, &steps);

    if (steps <= table->shape.hops)
        TRY(grow(table, &node, steps, object));
    node->used += node->slots[place].references++ == 0;
    *memory = object_in(table, node, place);
    return OK;
}

static struct context_node *chunk_holding(const struct context_table *table, uint64_t object)
{
    unsigned steps;

    if (!is_in_range(table, object))
        return NULL;

    struct context_node *node = descend(table, object / table->chunk_objects, &steps);
    return steps > table->shape.hops && node->slots[object % table->chunk_objects].references
               ? node
               : NULL;
}

void *context_find(const struct context_table *table, uint64_t object)
{
    const struct context_node *chunk = chunk_holding(table, object);

    return chunk ? object_in(table, chunk, object % table->chunk_objects) : NULL;
}

enum error context_put(struct context_table *table, uint64_t object)
{
    struct context_node *chunk = chunk_holding(table, object);

    if (!chunk)
        return is_in_range(table, object) ? ERR_NOT_FOUND : ERR_RANGE;
    chunk->used -= --chunk->slots[object % table->chunk_objects].references == 0;
    return prune(table, chunk, table->shape.hops, object);
}

/* `step` is that of the node's children, and `number` is the first one's among all of that step. */
static enum error remove_children(struct context_table *table, struct context_node *node,
                                  unsigned step, uint64_t number)
{
    unsigned hops_below = table->shape.hops - step;
    enum error first = OK;

    for (size_t slot = 0; node->used; slot++, number++) {
        struct context_node *child = node->slots[slot].child;

        if (!child)
            continue;
        if (hops_below)
            first = error_first(
                first, remove_children(table, child, step + 1, number << table->fan_shift));

        uint64_t object = (number << hops_below * table->fan_shift) * table->chunk_objects;
        first = error_first(first, remove_level(table, child, step, object));
    }
    return first;
}

enum error context_table_destroy(struct context_table *table)
{
    if (!table->root)
        return OK;

    enum error error = remove_children(table, table->root, 0, 0);
    error = error_first(error, free_node(table, table->root));
    table->root = NULL;
    return error;
}

enum error context_table_reclaim(struct context_table *table)
{
    enum error first = OK;

    table->held_bytes += table->kept_bytes;
    table->kept_bytes = 0;
    while (table->kept) {
        struct context_node *node = table->kept;

        table->kept = node->parent;
        first = error_first(first, free_node(table, node));
    }
    return first;
}
