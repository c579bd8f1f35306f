/* Naming the function that a frame belongs to. */
#pragma once

#include "arch/image.h"
#include "arch/unwind/unwind.h"

struct symbol {
    const char *name; /* NULL outside the image's code */
    uintptr_t start;
};

struct symbol_table {
    const struct image_symbol *symbols;
    size_t count;
    const char *names;
    uintptr_t base; /* what the offsets count from */
    uintptr_t code_end;
};

/* A return address belongs to the function that holds the call before it. */
struct symbol symbol_find(const struct symbol_table *table, struct unwind_frame frame);
