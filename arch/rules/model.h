/*
 * An architecture's translation rules as pure functions: which factors a case can vary, and how an
 * access must end. They are written from the manuals, and share nothing with arch/formats.
 *
 * Level 0 holds the smallest pages, as in arch/paging.h. docs/internals/rules.md has the whole
 * plan.
 */
#pragma once

#include "arch/sandbox.h"

struct rules_cpu {
    const struct rules_model *model;
    unsigned page_shift;
    unsigned levels;
    unsigned top_leaf_level;
    unsigned used_bits;     /* enough for the address of all that the sandbox maps */
    uint64_t beyond_memory; /* the bits that no physical address can have */
    uint64_t features;      /* the model's own flags */
};

/* A case is its differences from the plain one: a privileged read that everything allows. */
enum rules_word {
    RULES_CONTROLS, /* the model's own bits; one batch of cases shares them */
    RULES_ACCESS,
    RULES_LEAF, /* bits to flip in the leaf. RULES_LEAF + n is the same for the table at level n. */
    RULES_WORDS = RULES_LEAF + PAGING_MAX_LEVELS,
};

struct rules_case {
    uint64_t words[RULES_WORDS];
};

/* In RULES_ACCESS, beside the bits of a sandbox step's `access`. */
#define RULES_LEVEL_SHIFT 4
#define RULES_LEVEL BITS(5, 4) /* of the leaf */
#define RULES_UPPER_HALF BIT(6)
#define RULES_WARM_SHIFT 7
#define RULES_WARM BITS(8, 7) /* what comes first: a privileged read, a user read, or a write */
#define RULES_OVERSIZE_SHIFT 9
#define RULES_OVERSIZE BITS(10, 9) /* puts the leaf this many levels above the largest page */
#define RULES_STRAY BITS(63, 48)   /* bits to flip in the address */

/* Each part is a test of its own, so that a known fault in one hides nothing in another. */
enum rules_part {
    RULES_CORE,
    RULES_WIDTH,      /* an entry has an address that is too wide */
    RULES_OVERSIZED,  /* a page at a level that has none */
    RULES_CLEAN_CODE, /* a fetch from a page that is writable, but not yet dirty */
    RULES_PAN_CODE,   /* a fetch under PAN, EPAN and WXN, of which only the last bears on it */
};

#define FACTOR_EACH_BIT 1U /* its values are the mask's bits, and not all their combinations */
#define FACTOR_RIGHTS 2U   /* it bears on access rights */
#define FACTOR_BASIC 4U    /* it says what the access is */
#define FACTOR_COSTLY 8U   /* it leaves room for few cases in a batch, so is not drawn at random */

struct rules_factor {
    const char *name;
    enum rules_word word;
    uint64_t mask;
    unsigned flags;
    unsigned most; /* the number of values besides zero, if fewer than the mask gives */
    enum rules_part part;
};

#define RULES_MAX_FACTORS 80

struct rules_factors {
    struct rules_factor list[RULES_MAX_FACTORS]; /* in the order of their words */
    size_t count;
    /* The root's level is walked only if the controls under this mask are `deep`. */
    uint64_t depth_mask;
    uint64_t deep;
};

/* Leaves out a factor whose mask is empty. */
static inline void rules_add_factor(struct rules_factors *factors, struct rules_factor factor)
{
    if (factor.mask && factors->count < RULES_MAX_FACTORS)
        factors->list[factors->count++] = factor;
}

/* What a set of controls comes to. Entries are given without their addresses. */
struct rules_regime {
    struct sandbox_registers registers; /* the caller adds the roots to the first two */
    unsigned root_level;
    unsigned address_bits; /* of each half */
    bool one_root;         /* for both halves */
    bool can_swap;
    uint64_t no_swap_type; /* a leaf with any of these bits need not support an atomic access */
    uint64_t table;
    uint64_t leaves[PAGING_MAX_LEVELS];
    /* A case's other bits mean nothing at that level, or could map what is not RAM. */
    uint64_t table_mask;
    uint64_t leaf_masks[PAGING_MAX_LEVELS];
    uint64_t user_leaf;     /* flipped for an unprivileged access, which the plain leaf allows */
    uint64_t uncached_type; /* the leaf is uncached if it has all these bits */
    uint64_t uncached_leaf; /* an uncached leaf gets these too */
    uint32_t lenient;       /* lets a privileged access reach a user page */
    /* For the sandbox's own pages. */
    uint64_t code_leaf, user_code_leaf, data_leaf;
};

struct rules_walk {
    uint64_t entries[PAGING_MAX_LEVELS];
    uint64_t address;
    uint32_t access;
};

#define RULES_NO_LEVEL (-1)

/* All that the architecture allows for one access. */
struct rules_verdict {
    const char *refusal; /* why it must fault, or NULL; follows "the level N entry" if at a level */
    int level;
    uint64_t code; /* as in a sandbox step */
    uint64_t code_mask;
    uint64_t address_mask;
    uint64_t leaf_flips;   /* what must change in the leaf */
    uint64_t tables_set;   /* what must be set in each entry above it */
    uint64_t leaf_may_set; /* in a valid entry, by a speculative or a failed walk */
    uint64_t tables_may_set;
};

/* A part of a fault's description. The first field that matches the wrong bits names them. */
struct rules_field {
    const char *kind; /* of the warning */
    const char *name;
    uint64_t mask;
    uint64_t only_with; /* bits that the right code must have */
};

struct rules_model {
    void (*list_factors)(const struct rules_cpu *cpu, struct rules_factors *factors);
    /* Moves a case into that part, or out of the others. Only its controls decide the new ones. */
    void (*focus)(const struct rules_cpu *cpu, enum rules_part part, struct rules_case *each);
    /* Why this CPU has no case in that part, or NULL. */
    const char *(*lacks)(const struct rules_cpu *cpu, enum rules_part part);
    /*
     * Gives the cases that must hold before the sandbox itself can run under every control, and
     * returns how many. It may be NULL.
     */
    size_t (*list_premises)(const struct rules_cpu *cpu, const struct rules_case **cases);
    void (*configure)(const struct rules_cpu *cpu, uint64_t controls, struct rules_regime *regime);
    void (*predict)(const struct rules_cpu *cpu, const struct sandbox_registers *registers,
                    const struct rules_walk *walk, struct rules_verdict *verdict);
    /*
     * Marks an exception that is no fault of the MMU as SANDBOX_ASTRAY. Turns the result of a
     * translation into a fault, or into a frame's address with the memory type in the code.
     */
    void (*interpret)(const struct rules_verdict *verdict, struct sandbox_step *step);
    const struct rules_field *fields; /* ends with an empty one */
    const char *guest_width_advice;   /* for a guest that fails RULES_WIDTH; may be NULL */
    const char *code_name;
    const char *register_names[7];
    int level_names[PAGING_MAX_LEVELS]; /* the manual's numbers */
    uint64_t accessed_bit;
    uint64_t dirty_bit;
};
