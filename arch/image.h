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

/* Where each function starts, from image_start, in ascending order. */
extern const uint32_t image_symbols[];
extern const uint32_t image_symbol_count;

/* Their names follow each other in that order. A mark is the place of every so-manyth one. */
#define IMAGE_SYMBOLS_PER_MARK 32
extern const char image_symbol_names[];
extern const uint32_t image_symbol_marks[];

/* For all the code, in the form that arch/unwind/hints.h gives. */
extern const uint32_t image_hints[];
extern const uint32_t image_hint_count;
