/* The image's own layout and tables, as linker/image.ld and tools/image/tables.py define them. */
#pragma once

#include <stdint.h>

/* ELF address 0, where the PE headers lie: an address in plumb.elf is the offset from here. */
extern const char image_start[];

/*
 * The three parts follow each other without gaps. Every bound is aligned to the architecture's
 * largest base page (4 KiB on x86-64, 64 KiB on arm64), so each part can have its own permissions.
 */
extern const char image_text_start[], image_text_end[];
extern const char image_rodata_start[], image_rodata_end[];
extern char image_data_start[], image_end[];

#define IMAGE_BUILD_ID_BYTES 20

/* The GNU build ID of plumb.elf. */
extern const uint8_t image_build_id[IMAGE_BUILD_ID_BYTES];

struct image_symbol {
    uint32_t offset; /* of a function, from image_start */
    uint32_t name;   /* an index into image_symbol_names */
};

/* Every function, in address order. */
extern const struct image_symbol image_symbols[];
extern const uint32_t image_symbol_count;
extern const char image_symbol_names[];

/* For all the code, in the form that arch/unwind/hints.h gives. */
extern const uint32_t image_hints[];
extern const uint32_t image_hint_count;
