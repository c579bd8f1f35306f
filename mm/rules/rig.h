/*
 * Builds the entries of a batch of cases, and makes their accesses in the sandbox.
 *
 * There is one table for each level, in which every case has an entry of its own. So no case finds
 * another's translation in a TLB, and a batch needs no invalidation between its cases.
 */
#pragma once

#include "arch/rules/model.h"

#define RIG_SLOTS_PER_HALF 256
#define RIG_SLOTS (2 * RIG_SLOTS_PER_HALF)

/* What the rig needs of the machine. */
struct rig_host {
    void *(*allocate)(uint64_t bytes, uint64_t alignment); /* zeroed and identity-mapped */
    bool (*is_plain_ram)(struct phys_range range);         /* one cacheable page may span it */
    struct phys_range code;
    struct phys_range data[3]; /* what else sandbox_run() touches */
};

/* One case in a batch. */
struct rig_trial {
    struct rules_case factors;
    struct rules_walk walk;
    unsigned slot;
    unsigned leaf_level;
    uint64_t *cell;     /* where the access must land */
    uint64_t old_value; /* of the cell; a write stores its inverse */
    struct sandbox_step *step;
    const struct sandbox_step *warm_write; /* or NULL */
};

struct rig {
    struct rules_cpu cpu;
    struct rules_regime regime;
    uint64_t controls;
    unsigned ram_levels; /* bit n: a page at level n around the frames holds only RAM */
    char *frames;
    vaddr_t user_accesses;
    uint64_t *own_root, *upper_root;
    uint64_t *roots[2]; /* each half's entries under these controls */
    uint64_t *tables[PAGING_MAX_LEVELS];
    unsigned shifts[PAGING_MAX_LEVELS];
    unsigned root_count; /* usable entries in each half */
    unsigned next_root[2];
    uint64_t pattern; /* the batch's data follows from it */
    size_t trial_count, step_count;
    struct rig_trial trials[RIG_SLOTS];
    struct sandbox_step steps[2 * RIG_SLOTS];
};

/* Its memory is the host's to free. */
struct rig *rig_create(const struct rules_cpu *cpu, const struct rig_host *host);

/* Returns false if the batch is full, or has other controls. */
MUST_CHECK bool rig_add(struct rig *rig, const struct rules_case *factors);

/* Makes the batch's accesses. */
void rig_run(struct rig *rig);

/* Empties the batch, and removes its entries. */
void rig_clear(struct rig *rig);

/* Runs one case as a new batch, in that slot if it can. Returns false if no slot is free. */
MUST_CHECK bool rig_run_alone(struct rig *rig, const struct rules_case *factors, unsigned slot);

/* It differs between levels, so that a walker which mixes them up finds another entry. */
static inline size_t rig_index(unsigned slot, unsigned level)
{
    return (5 * slot + 67 * level) % RIG_SLOTS;
}

static inline uint64_t *rig_entry(const struct rig *rig, unsigned slot, unsigned level)
{
    if (level == rig->regime.root_level)
        return &rig->roots[slot / RIG_SLOTS_PER_HALF][slot % RIG_SLOTS_PER_HALF];
    return &rig->tables[level][rig_index(slot, level)];
}
