#include "tests/host/drivers/nic/nic_model.h"

#include "arch/io.h"
#include "tests/host/expect.h"

#define LINE_BYTES 64
#define BUS_BASE (5 * GIB)
#define BAR_BYTES (128 * KIB)
#define ARENA_BYTES (512 * KIB)

struct nic_model nic_model;

static const struct nic_model_kind *kind;
static _Alignas(4096) uint8_t cpu_view[ARENA_BYTES], device_view[ARENA_BYTES];
static size_t used_bytes;

static enum error alloc_buffer(struct dma_domain *domain, uint64_t bytes, uint64_t alignment,
                               struct dma_buffer *buffer)
{
    if (nic_model.allocations_left-- == 0)
        return ERR_NO_MEMORY;
    assert_true(alignment == DMA_PAGE_BYTES && used_bytes + bytes <= ARENA_BYTES);
    *buffer = (struct dma_buffer){cpu_view + used_bytes, BUS_BASE + used_bytes, bytes, domain};
    used_bytes += bytes;
    nic_model.buffers++;
    return OK;
}

static enum error free_buffer(struct dma_domain *domain, const struct dma_buffer *buffer)
{
    assert_ptr_equal(buffer->record, domain);
    assert_false(nic_model.running || nic_model.mastering);
    nic_model.buffers--;
    return OK;
}

static void sync_lines(struct dma_domain *domain, const volatile void *start, size_t bytes,
                       bool to_device)
{
    size_t offset = (uintptr_t)start - (uintptr_t)cpu_view;
    size_t first = align_down(offset, LINE_BYTES);

    (void)domain;
    assert_true(offset + bytes <= used_bytes);
    memcpy((to_device ? device_view : cpu_view) + first,
           (to_device ? cpu_view : device_view) + first,
           align_up(offset + bytes, LINE_BYTES) - first);
}

void *nic_model_memory(uint64_t bus, size_t bytes)
{
    assert_true(nic_model.mastering);
    assert_in_range(bus, BUS_BASE, BUS_BASE + used_bytes - bytes);
    return device_view + (bus - BUS_BASE);
}

static enum error map(struct device *device, unsigned bar, uint64_t offset, uint64_t bytes,
                      enum page_type type, vaddr_t *start)
{
    assert_int_equal(type, PAGE_DEVICE);
    *start = vaddr(offset);
    return bar == device->bar && offset + bytes <= BAR_BYTES ? OK : ERR_RANGE;
}

static enum error allow_dma(struct device *device, bool allowed)
{
    (void)device;
    /* It would go on with the queues that firmware left. */
    assert_false(allowed && nic_model.running);
    nic_model.mastering = allowed;
    return OK;
}

static uint64_t read_register(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    assert_true(io && !port);
    return nic_model.gone ? UINT64_MAX : kind->read(address, bytes);
}

static void write_register(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                           uint64_t value)
{
    assert_true(io && !port);
    if (!nic_model.gone)
        kind->write(address, bytes, value);
}

static void pass_time(void)
{
    host_clock_skew_ns += 10000000;
}

void nic_model_plug(const struct nic_model_kind *new_kind)
{
    static struct host_io io = {.read = read_register, .write = write_register};
    static struct dma_domain dma = {alloc_buffer, free_buffer, sync_lines, 64};

    nic_model = (struct nic_model){
        .device = {.function = &nic_model.function,
                   .dma = &dma,
                   .map = map,
                   .allow_dma = allow_dma},
        .function = {.config = nic_model.config, .config_bytes = sizeof(nic_model.config)},
        .running = true,
        .allocations_left = -1,
    };
    kind = new_kind;
    kind->describe(&nic_model.function);
    used_bytes = 0;
    memset(device_view, 0xee, sizeof(device_view));
    host_io = &io;
    host_paused = pass_time;
    expect_fresh_log();
}
