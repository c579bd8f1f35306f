/* Naming the function that a frame stands in. */
#pragma once

#include "arch/image.h"
#include "arch/unwind/unwind.h"

struct symbol {
    const char *name; /* NULL outside the image's code */
    uintptr_t start;
};

struct symbol_table {
    const uint32_t *offsets;
    size_t count;
    const char *names;
    const uint32_t *marks;
    uintptr_t base; /* what the offsets count from */
    uintptr_t code_end;
};

/* For a return address, that is the function with the call. */
struct symbol symbol_find(const struct symbol_table *table, struct unwind_frame frame);
