/* A screen in linear memory, which stays usable after a takeover. */
#pragma once

#include "drivers/console/screen.h"

struct framebuffer {
    struct screen screen;     /* first, with its width and height */
    struct phys_range memory; /* identity-mapped */
    unsigned stride_pixels;
    uint32_t masks[4];                            /* red, green, blue and unused */
    void (*flush)(vaddr_t start, uint64_t bytes); /* if the memory is cached, else NULL */

    unsigned pixel_bytes; /* its own */
};

/* ERR_MALFORMED if the masks or the sizes do not add up. Otherwise as screen_start(). */
MUST_CHECK enum error framebuffer_start(struct framebuffer *framebuffer);
