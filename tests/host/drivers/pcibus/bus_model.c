#include "tests/host/drivers/pcibus/bus_model.h"

#include "arch/io.h"
#include "drivers/platform/builder.h"
#include "tests/host/expect.h"

/* Indexes of dwords. */
enum {
    COMMAND = 1,
    CLASS,
    HEADER,
    BARS,
    BUSES = 6,
    MEMORY = 8,
    PREFETCH,
    BASE_HIGH,
    LIMIT_HIGH
};

struct bus_model bus_model;
static uint32_t selected;

static bool passes_bus(const struct model_function *bridge, unsigned bus)
{
    for (; bridge; bridge = bridge->parent) {
        uint32_t buses = bridge->config[BUSES];

        if (!bit_field(buses, 15, 8) || bus < bit_field(buses, 15, 8) ||
            bus > bit_field(buses, 23, 16))
            return false;
    }
    return true;
}

static struct model_function *find(unsigned bus, unsigned device, unsigned number)
{
    struct model_function *found = NULL;

    for (struct model_function *each = bus_model.functions;
         each < bus_model.functions + bus_model.count; each++) {
        unsigned own =
            each->parent ? bit_field(each->parent->config[BUSES], 15, 8) : each->root_bus;

        if (own == bus && passes_bus(each->parent, bus) && each->number == number &&
            (each->device == device || each->ignores_device_number)) {
            assert_null(found);
            found = each;
        }
    }
    return found;
}

static struct model_function *find_by_ecam(uint64_t address)
{
    assert_in_range(address, MODEL_ECAM, MODEL_ECAM + 256 * MIB - 1);
    bus_model.was_read[bit_field(address, 27, 20)] = true;
    return find(bit_field(address, 27, 20), bit_field(address, 19, 15), bit_field(address, 14, 12));
}

static uint64_t read_model(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    const struct model_function *function =
        port ? find(bit_field(selected, 23, 16), bit_field(selected, 15, 11),
                    bit_field(selected, 10, 8))
             : find_by_ecam(address);
    size_t offset = port ? selected % 256 : address % PCI_CONFIG_BYTES;

    (void)io;
    assert_int_equal(bytes, 4);
    return !function ? UINT32_MAX : offset < 256 ? function->config[offset / 4] : 0;
}

static void write_model(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                        uint64_t value)
{
    (void)io;
    if (port) {
        assert_int_equal(address, 0xcf8);
        selected = (uint32_t)value;
        return;
    }

    struct model_function *function = find_by_ecam(address);
    size_t index = address % PCI_CONFIG_BYTES / 4;
    assert_non_null(function);
    assert_true(index < 16 && bytes == (index == COMMAND ? 2 : 4));

    bool is_bridge = bit_field(function->config[HEADER], 22, 16) == PCI_HEADER_BRIDGE;
    if (index >= BARS && index < BARS + (is_bridge ? 2U : PCI_BAR_COUNT))
        assert_false(function->config[COMMAND] & PCI_COMMAND_MEMORY);
    function->config[index] ^= (function->config[index] ^ value) & function->writable[index];
    function->writes++;
    bus_model.writes++;
}

int bus_model_reset(void **state)
{
    static struct host_io io = {.read = read_model, .write = write_model};
    static const struct pci_aperture apertures[] = {
        {1, 0, 255, false, MODEL_LOW_BUS, {{MODEL_LOW_CPU}, GIB}},
        {1, 0, 255, true, MODEL_HIGH_BUS, {{MODEL_HIGH_CPU}, 1024 * GIB}}};
    struct platform *platform = &bus_model.platform;

    (void)state;
    host_io = &io;
    expect_fresh_log();
    memset(&bus_model, 0, sizeof(bus_model));
    return platform_add_ecam(platform, (struct ecam_window){1, 0, 255, {MODEL_ECAM}}) != OK ||
           platform_add_aperture(platform, apertures[0]) != OK ||
           platform_add_aperture(platform, apertures[1]) != OK;
}

int bus_model_free(void **state)
{
    (void)state;
    platform_free(&bus_model.platform);
    return 0;
}

struct model_function *model_add(struct model_function *parent, uint8_t device)
{
    assert_true(bus_model.count < COUNT_OF(bus_model.functions));

    struct model_function *function = &bus_model.functions[bus_model.count];
    *function = (struct model_function){
        .parent = parent,
        .device = device,
        .config = {0xabcd | (uint32_t)bus_model.count++ << 16, [CLASS] = 0x05800000},
        .writable[COMMAND] = 7};
    return function;
}

struct model_function *model_add_bridge(struct model_function *parent, uint8_t device)
{
    struct model_function *bridge = model_add(parent, device);

    bridge->config[CLASS] = 0x06040000;
    bridge->config[HEADER] = PCI_HEADER_BRIDGE << 16;
    bridge->config[PREFETCH] = 0x00010001;
    bridge->writable[BUSES] = 0x00ffffff;
    bridge->writable[MEMORY] = bridge->writable[PREFETCH] = 0xfff0fff0;
    bridge->writable[BASE_HIGH] = bridge->writable[LIMIT_HIGH] = UINT32_MAX;
    return bridge;
}

void model_add_bar(struct model_function *function, unsigned index, uint32_t flags, uint64_t bytes,
                   uint64_t address)
{
    function->bar_bytes[index] = bytes;
    function->config[BARS + index] = (uint32_t)address | flags;
    function->writable[BARS + index] = (uint32_t)-bytes;
    if (flags & MODEL_WIDE) {
        function->config[BARS + index + 1] = (uint32_t)(address >> 32);
        function->writable[BARS + index + 1] = (uint32_t)(-bytes >> 32);
    }
}

static bool is_within(uint64_t address, uint32_t bounds, uint64_t base_high, uint64_t limit_high)
{
    return address >= (base_high << 32 | (uint64_t)(bounds & 0xfff0) << 16) &&
           address <= (limit_high << 32 | bounds | 0xfffff);
}

static bool passes_address(const struct model_function *bridge, uint64_t address)
{
    for (; bridge; bridge = bridge->parent) {
        const uint32_t *config = bridge->config;

        if (!is_within(address, config[MEMORY], 0, 0) &&
            !is_within(address, config[PREFETCH], config[BASE_HIGH], config[LIMIT_HIGH]))
            return false;
    }
    return true;
}

const struct model_function *model_decode(uint64_t address, unsigned *bar)
{
    const struct model_function *found = NULL;

    if (address - MODEL_LOW_CPU < GIB)
        address += MODEL_LOW_BUS - MODEL_LOW_CPU;
    else if (address - MODEL_HIGH_CPU < 1024 * GIB)
        address += MODEL_HIGH_BUS - MODEL_HIGH_CPU;
    else
        return NULL;
    for (size_t i = 0; i < bus_model.count * PCI_BAR_COUNT; i++) {
        const struct model_function *each = &bus_model.functions[i / PCI_BAR_COUNT];
        const uint32_t *low = &each->config[BARS + i % PCI_BAR_COUNT];
        uint64_t base = (*low & ~0xfU) | (*low & MODEL_WIDE ? (uint64_t)low[1] << 32 : 0);

        if (address - base < each->bar_bytes[i % PCI_BAR_COUNT] &&
            passes_address(each->parent, address)) {
            assert_null(found);
            found = each;
            *bar = i % PCI_BAR_COUNT;
        }
    }
    return found;
}
