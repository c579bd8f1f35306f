/* Builds a flattened device tree, token by token. */
#pragma once

#include "drivers/platform/dt.h"

#define BLOB_END_NODE 2
#define BLOB_NOP 4

/* The structure block comes last, so that a cut or an overrun there leaves the allocation. */
#define BLOB_STRUCTURE_START 512

extern struct blob {
    uint8_t data[DT_MAX_BYTES];
    size_t bytes;
    size_t strings_bytes;
} blob;

void blob_start(void);
void blob_finish(void);

void blob_emit(size_t word);
void blob_begin(const char *name);
void blob_end(void);

/* The value's words must follow. */
void blob_property(const char *name, size_t bytes);
void blob_text(const char *name, const char *value);
void blob_cells(const char *name, const uint32_t *values, size_t bytes);

#define BLOB_CELLS(name, ...) \
    blob_cells(name, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}))

void blob_put_be32(uint8_t *place, size_t value);

/* Makes the header of a blob, or of a copy of one, say that it has that many bytes. */
void blob_state_size(uint8_t *data, size_t bytes);

/* The board's spin table, and the distance between its redistributors. */
#define BLOB_RELEASE 0xffd8
#define BLOB_STRIDE 0x40000

/* A whole blob, with a CPU, a GICv3, a timer, a UART, an ECAM host and a no-map range. */
void blob_build_board(void);
