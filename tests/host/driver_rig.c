#include "tests/host/driver_rig.h"

#include <stdio.h>
#include <stdlib.h>

#include "arch/cpu.h"
#include "tests/host/expect.h"

#define POLL_NS 10000000
#define MAPPING_SHIFT 32

struct driver_rig driver_rig;

static enum error alloc_buffer(struct dma_domain *domain, uint64_t bytes, uint64_t alignment,
                               struct dma_buffer *buffer)
{
    struct rig_buffer *slot = driver_rig.buffers;

    (void)domain;
    if ((driver_rig.failing_allocation && --driver_rig.failing_allocation == 0) ||
        bytes > min_u64(driver_rig.memory_bytes, driver_rig.largest_bytes))
        return ERR_NO_MEMORY;
    while (slot->dma.cpu)
        assert_true(++slot < driver_rig.buffers + RIG_MAX_BUFFERS);
    driver_rig.memory_bytes -= bytes;
    driver_rig.next_bus = align_up(driver_rig.next_bus, alignment);
    slot->dma =
        (struct dma_buffer){aligned_alloc(alignment, bytes), driver_rig.next_bus, bytes, slot};
    slot->device_copy = memset(malloc(bytes), 0xee, bytes);
    driver_rig.next_bus += bytes + DMA_PAGE_BYTES;
    *buffer = slot->dma;
    return OK;
}

static void drop(struct rig_buffer *slot)
{
    driver_rig.memory_bytes += slot->dma.bytes;
    free(slot->dma.cpu);
    free(slot->device_copy);
    *slot = (struct rig_buffer){0};
}

static enum error free_buffer(struct dma_domain *domain, const struct dma_buffer *buffer)
{
    struct rig_buffer *slot = buffer->record;

    (void)domain;
    assert_ptr_equal(slot->dma.cpu, buffer->cpu);
    if (driver_rig.on_free)
        driver_rig.on_free(buffer);
    drop(slot);
    return OK;
}

static void sync_buffer(struct dma_domain *domain, const volatile void *start, size_t bytes,
                        bool to_device)
{
    (void)domain;
    for (struct rig_buffer *slot = driver_rig.buffers; bytes; slot++) {
        uint64_t offset = (uintptr_t)start - (uintptr_t)slot->dma.cpu;

        if (offset >= slot->dma.bytes) {
            assert_true(slot + 1 < driver_rig.buffers + RIG_MAX_BUFFERS);
            continue;
        }
        if (to_device)
            memcpy(slot->device_copy + offset, (const void *)start, bytes);
        else
            memcpy((void *)start, slot->device_copy + offset, bytes);
        host_clock_skew_ns += to_device ? 0 : POLL_NS;
        return;
    }
}

static enum error map(struct device *device, unsigned bar, uint64_t offset, uint64_t bytes,
                      enum page_type type, vaddr_t *start)
{
    struct rig_mapping *slot = NULL;

    if (bar >= PCI_BAR_COUNT || offset + bytes > device->function->bars[bar].cpu.bytes)
        return ERR_RANGE;
    if (type == PAGE_WC && !is_aligned(offset | bytes, device->page_bytes))
        return ERR_ALIGNMENT;
    for (struct rig_mapping *each = driver_rig.mappings;
         each < driver_rig.mappings + RIG_MAX_MAPPINGS; each++) {
        if (!each->bytes)
            slot = each;
        else if (each->bar == bar && each->type != type && offset < each->offset + each->bytes &&
                 each->offset < offset + bytes)
            return ERR_BUSY;
    }
    assert_non_null(slot);
    *slot = (struct rig_mapping){bar, offset, bytes, type};
    *start = vaddr((uint64_t)(slot - driver_rig.mappings + 1) << MAPPING_SHIFT);
    return OK;
}

const struct rig_mapping *rig_decode(uint64_t address, uint64_t *offset)
{
    assert_in_range(address >> MAPPING_SHIFT, 1, RIG_MAX_MAPPINGS);

    const struct rig_mapping *mapping = &driver_rig.mappings[(address >> MAPPING_SHIFT) - 1];
    assert_true((uint32_t)address < mapping->bytes);
    *offset = mapping->offset + (uint32_t)address;
    return mapping;
}

static enum error unmap(struct device *device, vaddr_t start)
{
    uint64_t offset;

    (void)device;
    driver_rig.mappings[rig_decode(start.value, &offset) - driver_rig.mappings].bytes = 0;
    return OK;
}

static enum error allow_dma(struct device *device, bool allowed)
{
    (void)device;
    driver_rig.mastering = allowed;
    return OK;
}

void rig_end(void)
{
    for (size_t i = 0; i < RIG_MAX_BUFFERS; i++)
        drop(&driver_rig.buffers[i]);
}

void rig_start(const char *name)
{
    rig_end();
    expect_fresh_log();
    driver_rig = (struct driver_rig){
        .device = {&driver_rig.function, .dma = &driver_rig.dma, .map = map, .unmap = unmap,
                   .page_bytes = 4 * KIB, .allow_dma = allow_dma},
        .dma = {alloc_buffer, free_buffer, sync_buffer, 64},
        .memory_bytes = GIB,
        .largest_bytes = GIB,
        .next_bus = 5 * TIB,
    };
    snprintf(driver_rig.device.name, sizeof(driver_rig.device.name), "%s", name);
    for (unsigned bar = 0; bar < PCI_BAR_COUNT; bar += 2)
        driver_rig.function.bars[bar] =
            (struct pci_bar){PCI_BAR_MEM64, true, RIG_BAR_BUS(bar),
                             .cpu = {paddr(TIB + RIG_BAR_BUS(bar)), 32 * MIB}};
}

size_t rig_buffer_count(void)
{
    size_t count = 0;

    for (size_t i = 0; i < RIG_MAX_BUFFERS; i++)
        count += driver_rig.buffers[i].dma.cpu != NULL;
    return count;
}

size_t rig_mapping_count(void)
{
    size_t count = 0;

    for (size_t i = 0; i < RIG_MAX_MAPPINGS; i++)
        count += driver_rig.mappings[i].bytes != 0;
    return count;
}

uint8_t *rig_memory(uint64_t bus, uint64_t bytes)
{
    for (size_t i = 0; i < RIG_MAX_BUFFERS && driver_rig.mastering; i++) {
        uint64_t offset = bus - driver_rig.buffers[i].dma.bus;

        if (offset < driver_rig.buffers[i].dma.bytes &&
            bytes <= driver_rig.buffers[i].dma.bytes - offset)
            return driver_rig.buffers[i].device_copy + offset;
    }
    return NULL;
}
