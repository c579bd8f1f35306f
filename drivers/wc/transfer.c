#include "drivers/wc/transfer.h"

#include <string.h>

enum error transfer_start(struct transfer *transfer, const struct window *window, uint64_t offset,
                          uint64_t bytes)
{
    if (offset > window->range.bytes || bytes > window->range.bytes - offset)
        return ERR_RANGE;
    *transfer = (struct transfer){.window = window, .offset = offset, .remaining = bytes};
    return OK;
}

/* The widest access that is aligned there and stays within the bytes. */
static size_t width_at(vaddr_t address, uint64_t bytes)
{
    size_t width = sizeof(uint64_t);

    while (width > bytes || !is_aligned(address.value, width))
        width /= 2;
    return width;
}

/* Both architectures are little-endian, so a value's first bytes are its low ones. */
static void write_narrowly(vaddr_t address, const uint8_t *data, size_t bytes)
{
    for (size_t width; bytes; address = vaddr_add(address, width), data += width, bytes -= width) {
        uint64_t value = 0;

        width = width_at(address, bytes);
        memcpy(&value, data, width);
        if (width == 8)
            mmio_write64(address, value);
        else if (width == 4)
            mmio_write32(address, (uint32_t)value);
        else if (width == 2)
            mmio_write16(address, (uint16_t)value);
        else
            mmio_write8(address, (uint8_t)value);
    }
}

static void release_held(struct transfer *transfer)
{
    vaddr_t address = vaddr_add(transfer->window->start, transfer->offset - transfer->held);

    if (transfer->held == STORE_BLOCK_BYTES)
        store_block(address, transfer->block);
    else
        write_narrowly(address, transfer->block, transfer->held);
    transfer->held = 0;
}

void transfer_write(struct transfer *transfer, const void *data, size_t bytes)
{
    const uint8_t *next = data;

    for (size_t part; bytes; next += part, bytes -= part) {
        part = min_u64(bytes, STORE_BLOCK_BYTES - transfer->offset % STORE_BLOCK_BYTES);
        memcpy(transfer->block + transfer->held, next, part);
        transfer->held += part;
        transfer->offset += part;
        transfer->remaining -= part;
        if (!transfer->remaining || is_aligned(transfer->offset, STORE_BLOCK_BYTES))
            release_held(transfer);
    }
    /* Orders these stores before the reply that confirms them, and before any later transfer. */
    store_fence();
}

void transfer_read(struct transfer *transfer, void *data, size_t bytes)
{
    uint8_t *next = data;

    for (size_t width; bytes; next += width, bytes -= width) {
        vaddr_t address = vaddr_add(transfer->window->start, transfer->offset);

        width = width_at(address, min_u64(bytes, transfer->window->read_bytes));

        uint64_t value = mmio_read(address, width);
        memcpy(next, &value, width);
        transfer->offset += width;
        transfer->remaining -= width;
    }
    /* Orders these loads, which write combining leaves loose, before any later transfer. */
    load_fence();
}
