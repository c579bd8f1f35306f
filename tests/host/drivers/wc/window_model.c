#include "tests/host/drivers/wc/window_model.h"

#define START 0x40000000

struct window_model window_model;

static uint64_t offset_of(bool port, uint64_t address, unsigned bytes)
{
    assert_false(port);
    assert_true(is_aligned(address, bytes));
    assert_in_range(address, START, START + MODEL_BYTES - bytes);
    return address - START;
}

static uint64_t read_model(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    uint64_t offset = offset_of(port, address, bytes);
    uint64_t value = 0;

    (void)io;
    memcpy(&value, window_model.bytes + offset, bytes);
    window_model.reads++;
    window_model.read_bytes += bytes;
    window_model.read_widths |= bytes;
    return window_model.distort ? window_model.distort(offset, value) : value;
}

static void write_model(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                        uint64_t value)
{
    (void)io;
    assert_true(window_model.pending_count < COUNT_OF(window_model.pending));
    window_model.pending[window_model.pending_count++] =
        (struct model_write){offset_of(port, address, bytes), bytes, value};
    window_model.written_bytes += bytes;
    window_model.write_widths |= bytes;
    host_clock_skew_ns += window_model.write_ns;
}

static void drain(struct host_io *io)
{
    size_t count = window_model.pending_count;

    (void)io;
    if (++window_model.fences == window_model.ignored_fence)
        return;
    for (size_t i = 0; i < count; i++)
        window_model.path(window_model.pending[window_model.drains_in_order ? i : count - 1 - i]);
    window_model.pending_count = 0;
}

struct window model_start(model_path *path)
{
    static struct host_io io = {.read = read_model, .write = write_model, .fence = drain};
    struct grant grant = {.offset = MODEL_BAR_OFFSET,
                          .range = {paddr(MODEL_BAR_BASE + MODEL_BAR_OFFSET), MODEL_BYTES}};
    struct window window;
    uint64_t seed = 7;

    memset(&window_model, 0, sizeof(window_model));
    window_model.path = path ? path : model_land;
    for (size_t i = 0; i < MODEL_BYTES; i++)
        window_model.bytes[i] = (uint8_t)(expect_random(&seed) >> 32);
    host_io = &io;
    assert_int_equal(window_fit(&window, &grant, 4 * KIB, MODEL_BYTES), OK);
    window.start = vaddr(START);
    stats_reset_all();
    return window;
}

void model_land(struct model_write write)
{
    memcpy(window_model.bytes + write.offset, &write.value, write.bytes);
}

void model_discard(struct model_write write)
{
    (void)write;
}

bool model_holds(uint64_t offset, uint64_t key)
{
    uint64_t word = window_pattern(key, MODEL_BAR_OFFSET + offset);

    return memcmp(window_model.bytes + offset, &word, sizeof(word)) == 0;
}

void model_expect_pattern(uint64_t key)
{
    for (uint64_t offset = 0; offset < MODEL_BYTES; offset += 8)
        assert_true(model_holds(offset, key));
}

void model_expect_counted(void)
{
    struct stats_values values = stats_read(stats_find("window"));

    assert_int_equal(values.counters[STATS_READS], window_model.reads);
    assert_int_equal(values.counters[STATS_READ_BYTES], window_model.read_bytes);
    assert_int_equal(values.counters[STATS_WRITE_BYTES], window_model.written_bytes);
    assert_int_equal(values.in_flight, 0);
}
