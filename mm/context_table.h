/*
 * A device's contexts, in a sparse table in host memory. docs/internals/dma.md has the contract.
 *
 *   root slot, in the device -> table -> ... -> table -> chunk of objects
 *                               step 0          hops - 1  step `hops`
 *
 * With no hops the table is direct: each root slot names a chunk. A level exists exactly while an
 * object below it has a reference. Callers take turns; there is no lock.
 */
#pragma once

#include "mm/dma.h"

#define CONTEXT_MAX_HOPS 3
/* The most root slots, entries in a table, or objects in a chunk. */
#define CONTEXT_MAX_WIDTH BIT(20)

struct context_shape {
    uint64_t objects;
    uint32_t object_bytes;
    uint32_t chunk_bytes;
    uint32_t root_slots;
    unsigned hops;
    /* These two matter only with hops. */
    uint32_t fan_out;     /* a power of two */
    uint32_t entry_bytes; /* a multiple of 8 */
};

/* `object` lies below the level that `step` names. */
struct context_ops {
    /* The first word of the entry that names a level. The rest, and an empty entry, are zeros. */
    uint64_t (*entry)(void *owner, unsigned step, uint64_t bus);
    /* Tells the device of a new, zeroed level. It can already see the parent's entry. */
    enum error (*set)(void *owner, unsigned step, uint64_t object, uint64_t bus);
    /* Makes the device forget a level whose entry is now empty. Also called after a failed set. */
    enum error (*clear)(void *owner, unsigned step, uint64_t object);
    void (*log)(const char *format, ...) PRINTF_LIKE(1, 2);
};

struct context_device {
    const char *name; /* of the table, for the log */
    const struct context_ops *ops;
    void *owner;
    struct dma_domain *memory;
};

struct context_failure {
    enum error error;
    unsigned step;
    uint64_t object;
};

struct context_node;

struct context_table {
    struct context_device device;
    struct context_shape shape;
    uint32_t chunk_objects;
    unsigned fan_shift;
    struct context_node *root;
    struct context_node *kept; /* levels that the device may still reach */

    uint64_t held_bytes; /* the levels in use, and all bookkeeping */
    uint64_t kept_bytes;
    struct context_failure last_failed_clear;
};

/* Doubles the chunk size until the root slots reach every object. ERR_RANGE if none will do. */
MUST_CHECK enum error context_shape_fit(struct context_shape *shape);

/* ERR_INVALID for an impossible shape, ERR_RANGE if it cannot hold its objects. */
MUST_CHECK enum error context_table_init(struct context_table *table, struct context_shape shape,
                                         struct context_device device);

/* Clears every level, whatever its references, and gives the first error. It can be repeated. */
MUST_CHECK enum error context_table_destroy(struct context_table *table);

/* Frees the levels whose clear failed. Call it once the device has forgotten them, at any time. */
MUST_CHECK enum error context_table_reclaim(struct context_table *table);

/*
 * Takes a reference and gives the object's memory, which is zero in a new chunk. After an error
 * there is no new reference and no new level. ERR_RANGE if there is no such object.
 */
MUST_CHECK enum error context_get(struct context_table *table, uint64_t object, void **memory);

/*
 * ERR_RANGE as above, and ERR_NOT_FOUND if the object has no reference. After any other error the
 * reference is gone all the same: a clear failed, and was logged.
 */
MUST_CHECK enum error context_put(struct context_table *table, uint64_t object);

/* The object's memory if it has a reference, or NULL. */
void *context_find(const struct context_table *table, uint64_t object);
