/* A BAR behind a write-combining buffer, which only a fence drains, and in reverse order. */
#pragma once

#include "drivers/wc/window.h"
#include "tests/host/expect.h"

#define MODEL_BAR_BASE UINT64_C(0x8000000000)
#define MODEL_BAR_OFFSET 0x30000
#define MODEL_BYTES (64 * KIB)
#define MODEL_KEY UINT64_C(0x0123456789abcdef)

/* Offsets are in the window. */
struct model_write {
    uint64_t offset;
    unsigned bytes;
    uint64_t value;
};

typedef void model_path(struct model_write write);

extern struct window_model {
    uint8_t bytes[MODEL_BYTES]; /* they start as noise */

    /* For a test to set. */
    model_path *path;
    uint64_t (*distort)(uint64_t offset, uint64_t value); /* of each read; may be NULL */
    unsigned ignored_fence;                               /* counted from 1 */
    bool drains_in_order;
    uint64_t write_ns;

    struct model_write pending[MODEL_BYTES];
    size_t pending_count;
    unsigned fences;
    uint64_t reads, read_bytes, written_bytes;
    unsigned read_widths, write_widths; /* each that was used, as a set */
} window_model;

/* A new device, and its window. Each write goes down the path, or for NULL simply lands. */
struct window model_start(model_path *path);

model_path model_land, model_discard;

bool model_holds(uint64_t offset, uint64_t key);
void model_expect_pattern(uint64_t key);

/* The window's statistics agree with what the device saw. */
void model_expect_counted(void);
