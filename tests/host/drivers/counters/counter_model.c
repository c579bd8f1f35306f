#include "tests/host/drivers/counters/counter_model.h"

#include <stdlib.h>

#include "arch/trap.h"

#define ECAM 0x60000000
#define NO_SEQUENCE STORE_MAX_SEQUENCES
#define MAX_PMUS 16

struct counter_model path_model;

/* A group of counters in MSRs. One counts while its control holds exactly `event`. */
struct pmu {
    uint32_t first_control, first_count, stride, count, global_control;
    uint64_t event;
    bool has_card, has_filter;
};

static struct path {
    struct pmu pmus[MAX_PMUS];
    size_t pmu_count;
    size_t sequence;
    unsigned buffered_bytes;
    bool is_ram, has_begun;
    uint64_t line, counted_line, bytes, held_back, readings, blocks;
} path;

struct model_msr *path_msr(uint32_t number)
{
    for (size_t i = 0; i < path_model.msr_count; i++) {
        if (path_model.msrs[i].number == number)
            return &path_model.msrs[i];
    }
    return NULL;
}

void path_preset(uint32_t number, uint64_t value)
{
    struct model_msr *msr = path_msr(number);

    assert_true(path_model.msr_count < MODEL_MAX_MSRS);
    *(msr ? msr : &path_model.msrs[path_model.msr_count++]) =
        (struct model_msr){number, value, value, false};
}

void path_expect_restored(void)
{
    for (size_t i = 0; i < path_model.msr_count; i++) {
        if (path_model.msrs[i].value != path_model.msrs[i].first_value)
            fail_msg("MSR 0x%x is not restored", path_model.msrs[i].number);
    }
}

static void add_pmu(struct pmu pmu)
{
    assert_true(path.pmu_count < MAX_PMUS);
    path.pmus[path.pmu_count++] = pmu;
    for (uint32_t i = 0; i < pmu.count; i++) {
        path_preset(pmu.first_control + i * pmu.stride, 0);
        path_preset(pmu.first_count + i * pmu.stride, 0xabcd00001234 + i);
    }
    if (pmu.global_control)
        path_preset(pmu.global_control, 0);
}

void path_add_stack(uint32_t first_control, uint32_t first_count, uint64_t event, bool has_card)
{
    add_pmu((struct pmu){first_control, first_count, 1, 4, 0, event, has_card, false});
}

void path_add_intel_core(uint64_t event)
{
    add_pmu((struct pmu){0x186, 0x4c1, 1, 4, 0x38f, event, true, true});
    path_preset(0x1a6, 0x55);
}

void path_add_amd_core(bool has_global_control)
{
    add_pmu((struct pmu){0xc0010200, 0xc0010201, 2, 6, has_global_control ? 0xc0000301 : 0,
                         0x422063, true, false});
}

static void count_in(const struct pmu *pmu, uint64_t amount)
{
    if (!(pmu->has_card || path_model.every_stack_counts) ||
        (pmu->has_filter && path_msr(0x1a6)->value != 0x10800))
        return;
    for (uint32_t i = 0; i < pmu->count; i++) {
        struct model_msr *count = path_msr(pmu->first_count + i * pmu->stride);

        if (path_msr(pmu->first_control + i * pmu->stride)->value == pmu->event &&
            (!pmu->global_control || path_msr(pmu->global_control)->value & BIT(i)))
            count->value = (count->value + amount) & BITS(47, 0);
    }
}

static void publish(uint64_t amount)
{
    path_model.own_count += amount;
    path_model.port.count += path_model.port.counts_writes ? amount : 0;
    for (size_t i = 0; i < path.pmu_count; i++)
        count_in(&path.pmus[i], amount);
}

static void count(uint64_t amount)
{
    if (!(path_model.is_combining && path_model.uncounted & BIT(path.sequence)))
        path.held_back += amount;
}

/* Counts reach the registers when one is read. */
static void begin_reading(void)
{
    path.readings++;
    if (path_model.defect == DEFECT_NOISY ||
        (path_model.defect == DEFECT_NOISY_LATER && path.has_begun))
        publish(path.readings % 2);
    if (path_model.stray_one_in && path.readings % path_model.stray_one_in == 0)
        publish(1);
    if (path_model.defect == DEFECT_UNEVEN && path.readings % 3)
        return;
    publish(path.held_back);
    path.held_back = 0;
}

/* A write, or a buffer, goes past the counter. */
static void observe(unsigned bytes)
{
    uint64_t bytes_before = path.bytes;
    bool is_its_event = path_model.kind != COUNTER_WHOLE || bytes == STORE_BLOCK_BYTES;

    path.bytes += bytes;
    switch (path_model.defect) {
    case DEFECT_STUCK:
    case DEFECT_COUNTS_READS:
    case DEFECT_COUNTS_STORES:
        break;
    case DEFECT_DOUBLE:
        count(is_its_event ? 2 : 0);
        break;
    case DEFECT_COUNTS_DWORDS:
        count(bytes / 4);
        break;
    case DEFECT_COUNTS_WORDS:
        count(path.bytes / 8 - bytes_before / 8);
        break;
    case DEFECT_COUNTS_HALF_LINES:
        count((bytes + 31) / 32);
        break;
    case DEFECT_COUNTS_LINES:
        count(path.line != path.counted_line);
        break;
    default:
        count(is_its_event);
    }
    path.counted_line = path.line;
}

static void send(unsigned bytes)
{
    for (unsigned at = 0; path_model.kind != COUNTER_BUFFERS && at < bytes;
         at += path_model.link_bytes)
        observe((unsigned)min_u64(bytes - at, path_model.link_bytes));
}

static bool uses_buffer(void)
{
    return path.is_ram || (path_model.is_combining && !path_model.ignores_mapping);
}

static void drain(struct host_io *io)
{
    unsigned most = path_model.broken & BIT(path.sequence) ? 8 : path_model.buffer_bytes;

    (void)io;
    if (path.buffered_bytes == STORE_BLOCK_BYTES &&
        path.blocks++ * 37 % 100 < path_model.split_percent)
        most = (unsigned)min_u64(most, 32);
    if (path.is_ram || path_model.wide & BIT(path.sequence))
        most = STORE_BLOCK_BYTES;
    for (unsigned at = 0; at < path.buffered_bytes; at += most) {
        unsigned bytes = (unsigned)min_u64(path.buffered_bytes - at, most);

        if (path_model.kind == COUNTER_BUFFERS && uses_buffer())
            observe(bytes);
        send(bytes);
    }
    path.buffered_bytes = 0;
    path.sequence = NO_SEQUENCE;
    path.is_ram = false;
}

static void begin_block(size_t sequence)
{
    drain(host_io);
    path.sequence = sequence;
    path.has_begun |= path_model.is_combining;
    host_clock_skew_ns += path_model.block_ns[sequence];
}

static void store(uint64_t address, unsigned bytes)
{
    path.line = address / STORE_BLOCK_BYTES;
    if (path_model.defect == DEFECT_COUNTS_STORES &&
        (path_model.kind != COUNTER_BUFFERS || uses_buffer()))
        count(1);
    if (uses_buffer() || path_model.wide & BIT(path.sequence))
        path.buffered_bytes += bytes;
    else
        send(bytes);
}

void path_non_temporal(vaddr_t destination, const void *source)
{
    memcpy(vaddr_pointer(destination), source, STORE_BLOCK_BYTES);
    path.is_ram = true;
    for (unsigned at = 0; at < STORE_BLOCK_BYTES; at += 16)
        store(destination.value + at, 16);
}

static bool has_writes_selected(void)
{
    return path_model.port.selection == 0x07000000;
}

static uint32_t read_port(size_t offset)
{
    bool is_running =
        has_writes_selected() ? path_model.port.counts_writes : path_model.port.counts_another;

    if (offset == MODEL_PORT_CAPABILITY + 0x08)
        return path_model.port.is_absent ? 0 : path_model.port.selection | is_running << 7;
    if (offset != MODEL_PORT_CAPABILITY + 0x0c)
        return pci_config_u32(&board.functions[0], offset);
    begin_reading();
    return has_writes_selected() ? path_model.port.count : 0;
}

static void write_port(uint32_t value)
{
    uint64_t command = bit_field(value, 4, 2);

    /* Nothing may be cleared, and no command may go to every event. */
    assert_int_equal(value & ~0x0fff0f0cU, 0);
    path_model.port.writes++;
    path_model.port.selection = value & 0x0fff0f00;
    if (command)
        *(has_writes_selected() ? &path_model.port.counts_writes
                                : &path_model.port.counts_another) = command == 3;
}

static uint64_t read_bus(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    (void)io;
    assert_false(port);
    if (address >= ECAM)
        return read_port(address - ECAM);
    if (address == MODEL_REGISTER) {
        begin_reading();
        return path_model.own_count & BITS(8 * bytes - 1, 0);
    }
    assert_int_equal(address, MODEL_WINDOW);
    path_model.window_reads++;
    count(path_model.defect == DEFECT_COUNTS_READS);
    return 0;
}

static void write_bus(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                      uint64_t value)
{
    (void)io;
    assert_false(port);
    if (address == ECAM + MODEL_PORT_CAPABILITY + 0x08) {
        write_port((uint32_t)value);
        return;
    }
    assert_in_range(address, MODEL_WINDOW, MODEL_WINDOW + COUNTING_BYTES - bytes);
    store(address, bytes);
}

enum error probe_read_msr(uint32_t number, uint64_t *value, struct fault *fault)
{
    const struct model_msr *msr = path_msr(number);

    (void)fault;
    if (!msr)
        return ERR_FAULT;
    begin_reading();
    *value = msr->value;
    return OK;
}

enum error probe_write_msr(uint32_t number, uint64_t value, struct fault *fault)
{
    struct model_msr *msr = path_msr(number);

    (void)fault;
    if (!msr)
        return ERR_FAULT;
    msr->was_written = true;
    if (!path_model.ignores_msr_writes)
        msr->value = value;
    return OK;
}

static void add_port(void)
{
    struct pci_function *port = board_add_bridge(0, 0, 1, 1);

    board_put(port, PCI_IDS, 0x80001ded);
    board_express(port, PCI_PORT_ROOT);
    board_put(port, MODEL_PORT_CAPABILITY, 0x0001000b);
    board_put(port, MODEL_PORT_CAPABILITY + 4, 0x10040002);
    board.ecam = calloc(1, sizeof(*board.ecam));
    board.ecam[0].base = paddr(ECAM);
    board.ecam_count = 1;
}

void path_reset(enum counter_kind kind)
{
    static struct host_io io = {.read = read_bus, .write = write_bus, .fence = drain};

    path_model = (struct counter_model){.kind = kind,
                                        .buffer_bytes = STORE_BLOCK_BYTES,
                                        .link_bytes = STORE_BLOCK_BYTES,
                                        .block_ns = {4000, 4000, 4000}};
    path = (struct path){.sequence = NO_SEQUENCE};
    host_io = &io;
    host_begin_block = begin_block;
    board_clear(NULL);
    add_port();
}
