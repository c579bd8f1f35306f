/* Chooses the cases: each factor alone, every pair, samples, and then the whole product. */
#pragma once

#include "arch/lib/random.h"
#include "arch/rules/model.h"

#define SWEEP_MAX_VALUES 512

/* Takes a case, or NULL when those so far should run before any more. False ends the sweep. */
typedef bool sweep_sink(void *context, const struct rules_case *each);

/* A factor with its values, of which the first is zero. */
struct sweep_factor {
    const uint64_t *values;
    unsigned count;
    enum rules_word word;
    uint64_t mask;
    unsigned flags;
};

struct sweep_set {
    const struct sweep_factor *list[RULES_MAX_FACTORS];
    size_t count;
};

struct sweep {
    const struct rules_cpu *cpu;
    enum rules_part part;
    struct random random;
    sweep_sink *sink;
    void *context;

    struct rules_factors described;
    struct sweep_factor factors[RULES_MAX_FACTORS];
    uint64_t values[SWEEP_MAX_VALUES];
    struct sweep_set controls;
    struct sweep_set varied;   /* all but the controls and the part's own */
    struct sweep_set own;      /* every case of the part has one of these */
    struct sweep_set basic;    /* of the access */
    struct sweep_set accesses; /* those, and the rest of the access that bears on rights */
    struct sweep_set rights;   /* of the entries */
    struct sweep_set others;   /* varied, and bearing on no right */
};

/* The caller sets the first five fields. */
void sweep_init(struct sweep *sweep);

/* Each of these returns false if the sink ended it. */

/* Each value of each factor, by every kind of access, with each control changed in turn. */
bool sweep_singles(struct sweep *sweep);

/* The pairs of values that sweep_singles() leaves out, each with a random access. */
bool sweep_pairs(struct sweep *sweep);

/* Cases with few enough factors that each often decides the outcome. A group shares controls. */
bool sweep_samples(struct sweep *sweep, unsigned groups, unsigned group_cases);

/* The product of all factors that bear on rights is cut into groups, which this many cover. */
#define SWEEP_GROUP_CASES 448
uint64_t sweep_product_groups(const struct sweep *sweep);
bool sweep_product(struct sweep *sweep, uint64_t group);
