#include "drivers/console/framebuffer.h"

#include "arch/io.h"

static uint32_t pixel_of(const struct screen *screen, enum colour colour)
{
    const struct framebuffer *framebuffer = (const struct framebuffer *)screen;
    uint32_t pixel = 0;

    for (unsigned i = 0; i < 3; i++) {
        uint32_t mask = framebuffer->masks[i];
        uint32_t level = (uint32_t)colour >> (16 - 8 * i) & UINT8_MAX;

        pixel |= (uint32_t)((uint64_t)mask * level / UINT8_MAX) & mask;
    }
    return pixel;
}

static enum error put_row(struct screen *screen, unsigned y, const uint32_t *pixels, unsigned count)
{
    const struct framebuffer *framebuffer = (const struct framebuffer *)screen;
    uint64_t bytes = framebuffer->pixel_bytes;
    vaddr_t row = vaddr(framebuffer->memory.base.value + y * bytes * framebuffer->stride_pixels);

    if (bytes == sizeof(*pixels)) {
        for (unsigned x = 0; x < count; x++)
            mmio_write32(vaddr_add(row, x * bytes), pixels[x]);
    } else {
        for (uint64_t i = 0; i < count * bytes; i++)
            mmio_write8(vaddr_add(row, i), (uint8_t)(pixels[i / bytes] >> 8 * (i % bytes)));
    }
    if (framebuffer->flush)
        framebuffer->flush(row, count * bytes);
    return OK;
}

enum error framebuffer_start(struct framebuffer *framebuffer)
{
    struct screen *screen = &framebuffer->screen;
    const uint32_t *masks = framebuffer->masks;

    if (!masks[0] || !masks[1] || !masks[2] || screen->width > framebuffer->stride_pixels ||
        !is_aligned(framebuffer->memory.base.value, sizeof(uint32_t)))
        return ERR_MALFORMED;
    framebuffer->pixel_bytes = 4 - __builtin_clz(masks[0] | masks[1] | masks[2] | masks[3]) / 8;
    if ((uint64_t)framebuffer->stride_pixels * screen->height >
        framebuffer->memory.bytes / framebuffer->pixel_bytes)
        return ERR_MALFORMED;
    screen->pixel = pixel_of;
    screen->put_row = put_row;
    return screen_start(screen);
}
