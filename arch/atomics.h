/* The architecture's instructions that read and write a word of RAM in one step. */
#pragma once

#include "arch/lib/base.h"

enum atomic_effect {
    ATOMIC_ADDS,     /* adds the operand; to both halves of 16 bytes */
    ATOMIC_SETS,     /* sets the operand's one bit, which `clear` clears */
    ATOMIC_SWAPS,    /* stores the operand, and returns the old value */
    ATOMIC_COMPARES, /* the same if the word, or both halves of 16 bytes, held `expected` */
};

typedef uint64_t atomic_function(void *word, uint64_t operand, uint64_t expected);

struct atomic_form {
    const char *name;
    unsigned bytes;
    enum atomic_effect effect;
    atomic_function *apply, *clear;
    bool (*is_available)(void); /* NULL if every CPU has it */
};

/* The last has no name. */
extern const struct atomic_form atomic_forms[];
