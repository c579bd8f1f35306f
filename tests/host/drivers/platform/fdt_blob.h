/* Builds a flattened device tree, with libfdt, and asserts that each step works. */
#pragma once

#include <libfdt.h>

#include "drivers/platform/dt.h"

/* The structure block comes last, so that a cut or an overrun there leaves the allocation. */
#define BLOB_STRUCTURE_START 1280

extern struct blob {
    _Alignas(8) uint8_t data[DT_MAX_BYTES];
    size_t bytes;
} blob;

void blob_start(void);
void blob_finish(void);

void blob_nop(void);
void blob_begin(const char *name);
void blob_end(void);
void blob_text(const char *name, const char *value);
void blob_cells(const char *name, const uint32_t *values, size_t bytes);

#define BLOB_CELLS(name, ...) \
    blob_cells(name, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}))

/* Makes the header of a blob, or of a copy of one, say that it has that many bytes. */
void blob_state_size(uint8_t *data, size_t bytes);

/* The board's spin table, and the distance between its redistributors. */
#define BLOB_RELEASE 0xffd8
#define BLOB_STRIDE 0x40000

/* A whole blob, with a CPU, a GICv3, a timer, a UART, an ECAM host and a no-map range. */
void blob_build_board(void);
