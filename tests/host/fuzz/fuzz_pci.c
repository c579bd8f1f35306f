/* Configuration space: capabilities, the tree, the inventory, findings and the write gate. */
#include <stdlib.h>

#include "drivers/pci/expect.h"
#include "drivers/pci/findings.h"
#include "drivers/pci/inventory.h"
#include "tests/host/drivers/pci/pci_board.h"
#include "tests/host/drivers/platform/parser_support.h"
#include "tests/host/fuzz/fuzz.h"
#include "tools/inspect/recording.h"

#define MAX_FUNCTIONS 16
#define SEED_CONFIG_BYTES 0x1c0

/*
 * The binary form is a grant's offset and length in 8 bytes each; an odd length forces it. Then
 * come, for each function, its flags, bus, and device and function; log2 of each BAR's size; and a
 * 2-byte length with that much of its configuration space, the rest of which is zeros.
 */
enum form {
    FORM_BINARY,
    FORM_TEXT,
    FORM_COUNT,
};

#define FLAG_SEGMENT BIT(0)
#define FLAG_BOOT_VOLUME BIT(1)
#define FLAG_LOG_FILE BIT(2)
#define FLAG_HEADER_ONLY BIT(3)
#define FLAG_NOT_EXTENDED BIT(4)

static const struct phys_range ram = {{MIB}, 2 * GIB};
static const struct uart_spec console = {.kind = UART_PL011,
                                         .address = 0xd0000000,
                                         .stride_bytes = 4,
                                         .access_bytes = 4,
                                         .source = "SPCR"};

/* A root port, a NIC behind it with every capability that is read, and a conventional function. */
static void build_board(void)
{
    static const uint32_t nic_dwords[][2] = {
        {0x08, 0x02000000},  {0x10, 0xc0000000},  {0x18, 0x0000000c},  {0x1c, 0x00000080},
        {0x40, 0x00028010},  {0x80, 0x001fa011},  {0x84, 0x00002000},  {0x88, 0x00003000},
        {0xa0, 0x00010014},  {0xa4, 0x80000042},  {0xa8, 0xe0000000},  {0xac, 0x0000fffc},
        {0x100, 0x14020001}, {0x104, 0x00004000}, {0x140, 0x18010010}, {0x148, 0x00080001},
        {0x164, 0xc0080000}, {0x180, 0x00010015}, {0x184, 0x00000070}, {0x188, 0x00000122},
    };
    struct pci_function *port = board_add_bridge(0, 1, 1, 1);

    board_express(port, PCI_PORT_ROOT);
    board_link(port, 3, 8, 4, 16);
    board_put(port, 0x20, 0xc0f0c000);
    board_put(board_add(0, 2, 0), 0x10, 0xc001);

    struct pci_function *nic = board_add(1, 0, 0);
    board_express(nic, PCI_PORT_ENDPOINT);
    board_link(nic, 3, 8, 4, 16);
    for (size_t i = 0; i < COUNT_OF(nic_dwords); i++)
        board_put(nic, nic_dwords[i][0], nic_dwords[i][1]);
}

static void prepare(struct fuzz_corpus *corpus)
{
    static const char *const words[] = {"\n0000:02:00.0 ", "\n10000:e0:1f.7\n", "\nff0:", " ff",
                                        "\nSlot: "};
    static const uint32_t dwords[] = {0xd0000000, 0x10000000, 0x06040100,
                                      0x00010024, 0x01080200, 0xffffffff};
    uint8_t binary[FUZZ_MAX_BYTES] = {[1] = 0x40, [9] = 0x10};
    char text[FUZZ_MAX_BYTES] =
        "00:01.0/01:00.0 Ethernet controller\n"
        "\tRegion 0: Memory at c0000000 (32-bit) [size=64K]\n"
        "\tMemory at 8000000000 (64-bit, prefetchable) [size=1G]\n\tCapabilities: [40]";
    size_t bytes = 16, length = strlen(text);

    build_board();
    for (size_t i = 0; i < board.function_count; i++) {
        const struct pci_function *function = &board.functions[i];

        binary[bytes + 1] = function->address.bus;
        binary[bytes + 2] = function->address.device << 3;
        memset(binary + bytes + 3, 16, PCI_BAR_COUNT);
        put_le(binary + bytes + 9, 2, SEED_CONFIG_BYTES);
        memcpy(binary + bytes + 11, function->config, SEED_CONFIG_BYTES);
        bytes += 11 + SEED_CONFIG_BYTES;
    }
    fuzz_add_seed(corpus, FORM_BINARY, binary, bytes);
    /* Then a grant that takes in the MSI-X table, and the NIC alone. */
    binary[1] = 0x20;
    fuzz_add_seed(corpus, FORM_BINARY, binary, bytes);
    memmove(binary + 16, binary + bytes - 11 - SEED_CONFIG_BYTES, 11 + SEED_CONFIG_BYTES);
    fuzz_add_seed(corpus, FORM_BINARY, binary, 16 + 11 + SEED_CONFIG_BYTES);

    length += fuzz_hex_dump(text + length, (struct span){board.functions[2].config, 0x110});
    fuzz_add_seed(corpus, FORM_TEXT, text, length);
    board_clear(NULL);
    fuzz_add_texts(&corpus->words, words, COUNT_OF(words));
    for (size_t i = 0; i < COUNT_OF(dwords); i++)
        fuzz_add(&corpus->words, &dwords[i], sizeof(dwords[i]));
}

/* Firmware gives a BAR a size that is a power of two, and an address aligned to it. */
static void assign_bars(struct pci_function *function, uint64_t orders)
{
    for (unsigned i = 0; i < PCI_BAR_COUNT; i++, orders >>= 8) {
        struct pci_bar *bar = &function->bars[i];
        uint64_t bytes = BIT(orders % 64);
        struct phys_range cpu = {paddr(align_down(bar->bus_address, bytes)), bytes};

        if (bar->kind != PCI_BAR_NONE && cpu.base.value && phys_range_end(cpu))
            bar->cpu = cpu;
    }
}

static bool take_function(struct platform *platform, struct span *input)
{
    uint64_t flags = fuzz_take(input, 1);
    uint64_t place = fuzz_take(input, 2);
    uint64_t orders = fuzz_take(input, PCI_BAR_COUNT);
    size_t stated = fuzz_take(input, 2);
    size_t given = min_u64(stated, input->bytes);
    size_t bytes = flags & FLAG_HEADER_ONLY    ? 64
                   : flags & FLAG_NOT_EXTENDED ? 256
                                               : PCI_CONFIG_BYTES;
    struct pci_function *function = &platform->functions[platform->function_count++];

    *function = (struct pci_function){
        .address = {flags & FLAG_SEGMENT, place & 0xff, place >> 11, place >> 8 & 7},
        .config = calloc(1, bytes),
        .config_bytes = bytes,
        .holds_boot_volume = flags & FLAG_BOOT_VOLUME,
        .holds_log_file = flags & FLAG_LOG_FILE,
    };
    memcpy(function->config, input->data, min_u64(given, bytes));
    *input = span_from(*input, given);

    enum error error = pci_function_decode(function);
    assert_true(error == OK || error == ERR_DEVICE);
    assign_bars(function, orders);
    return error == OK && given == stated;
}

static void check_capabilities(const struct pci_function *function)
{
    struct pci_capability_walk walk = {.function = function};
    bool seen[PCI_CONFIG_BYTES / 4] = {0};

    while (pci_capability_next(&walk)) {
        assert_in_range(walk.offset, walk.extended ? 0x100 : 0x40, walk.extended ? 0xffc : 0xfc);
        assert_true(walk.offset < function->config_bytes && walk.offset % 4 == 0);
        assert_false(seen[walk.offset / 4]);
        seen[walk.offset / 4] = true;
    }
}

struct listener {
    const char *prefix;
    size_t lines;
};

static void check_line(void *context, const char *line)
{
    struct listener *listener = context;

    assert_memory_equal(line, listener->prefix, strlen(listener->prefix));
    /* One that fills a message has lost its end. */
    assert_in_range(strlen(line), 1, MESSAGE_BYTES - 2);
    listener->lines++;
}

static void check_tree(const struct platform *platform, enum pci_origin origin)
{
    struct listener listener = {"PCI ", 0};
    const struct pci_printer printer = {.print = check_line, .context = &listener};
    struct pci_expectation expectation;
    struct pci_tree tree;

    assert_int_equal(pci_tree_build(&tree, platform->functions, platform->function_count), OK);
    for (size_t i = 0; i < tree.count; i++) {
        const struct pci_node *node = &tree.nodes[i];

        check_capabilities(node->function);
        assert_true(!node->parent ||
                    (node->parent->function->address.segment == node->function->address.segment &&
                     node->parent->function->address.bus < node->function->address.bus));
    }
    assert_int_equal(pci_inventory_print(&tree, &printer), platform->function_count);

    listener = (struct listener){"WARN ", 0};
    assert_int_equal(pci_findings_print(&tree, origin, &printer), OK);
    assert_in_range(listener.lines, 0, 64 * tree.count);

    listener = (struct listener){"--expect=", 0};
    assert_int_equal(pci_expectation_parse("01:00.0,width=8,speed=8", &expectation), OK);
    bool met = pci_expectation_check(&expectation, &tree, &printer);
    assert_int_equal(met, listener.lines == 0);
    pci_tree_free(&tree);
}

/* PCI Express Base Specification 5.0, 7.7.2: written out apart from the gate's own reading. */
static void check_clear_of_msix(const struct grant *grant)
{
    const struct pci_function *function = grant->function;
    size_t msix = pci_capability_find(function, PCI_CAPABILITY_MSIX);
    uint64_t vectors = (pci_config_u16(function, msix + 2) & 0x7ff) + 1;
    const uint64_t bytes[] = {16 * vectors, (vectors + 7) / 8};

    for (size_t i = 0; msix && i < COUNT_OF(bytes); i++) {
        uint32_t location = pci_config_u32(function, msix + 4 + 4 * i);
        uint64_t start = location & ~7U;

        assert_true((location & 7) != grant->bar || start + bytes[i] <= grant->offset ||
                    start >= grant->offset + grant->range.bytes);
    }
}

static void check_may_be_written(const struct pci_function *function, struct phys_range range)
{
    assert_int_equal(function->config[0x0e] & 0x7f, 0);
    assert_int_not_equal(function->config[0x0b], 0x06);
    assert_false(function->holds_boot_volume || function->holds_log_file);
    assert_false(phys_range_overlaps(range, ram));
    assert_false(phys_range_overlaps(range, uart_registers(&console)));
}

static void check_window(const struct platform *platform, const struct grant_request *request)
{
    struct message refusal;
    struct grant grant;
    enum error error = grant_resolve(platform, &console, request, 1, &grant, &refusal);

    assert_int_equal(error, refusal.text[0] ? ERR_DENIED : OK);
    if (error != OK)
        return;

    const struct pci_bar *bar = &grant.function->bars[request->bar];
    assert_int_equal(pci_address_compare(grant.function->address, request->device.address), 0);
    assert_true(bar->kind == PCI_BAR_MEM32 || bar->kind == PCI_BAR_MEM64);
    assert_int_equal(grant.offset, request->whole_bar ? 0 : request->offset);
    assert_int_equal(grant.range.base.value, bar->cpu.base.value + grant.offset);
    assert_in_range(grant.offset, 0, bar->cpu.bytes - 1);
    assert_in_range(grant.range.bytes, 1, bar->cpu.bytes - grant.offset);
    check_may_be_written(grant.function, grant.range);
    check_clear_of_msix(&grant);
    assert_true(bar->prefetchable || request->is_memory || request->forced);
    /* Of a storage controller, only an NVMe drive's buffer is scratch. */
    if (!request->forced && grant.function->config[0x0b] == 0x01)
        assert_true(grant.function->class_code == 0x010802 && request->bar && bar->prefetchable);
}

static void check_device(const struct platform *platform, struct pci_selector selector)
{
    static const struct pci_driver driver = {.name = "nic", pci_is_network, 0};
    const struct driver_list drivers = {&(const struct pci_driver *){&driver}, 1};
    const struct device_request request = {.text = "it", .device = selector};
    struct device_grant grant;
    struct message refusal;
    enum error error =
        grant_resolve_devices(platform, &console, drivers, &request, 1, &grant, &refusal);

    assert_int_equal(error, refusal.text[0] ? ERR_DENIED : OK);
    for (unsigned i = 0; error == OK && i < PCI_BAR_COUNT; i++) {
        if (grant.function->bars[i].kind != PCI_BAR_IO)
            check_may_be_written(grant.function, grant.function->bars[i].cpu);
    }
}

static void check_gate(struct platform *platform, struct grant_request request)
{
    platform->memory.ram = (void *)fuzz_copy((struct span){(const void *)&ram, sizeof(ram)});
    platform->memory.ram_count = 1;
    for (size_t i = 0; i < platform->function_count; i++) {
        request.device.address = platform->functions[i].address;
        for (request.bar = 0; request.bar < PCI_BAR_COUNT; request.bar++)
            check_window(platform, &request);
        check_device(platform, request.device);
    }
}

static bool try_binary(struct platform *platform, struct span input)
{
    struct grant_request request = {.text = "it", .offset = fuzz_take(&input, 8)};
    bool sound = true;

    request.bytes = fuzz_take(&input, 8);
    request.whole_bar = request.offset == 0 && request.bytes == 0;
    request.forced = request.bytes % 2;
    platform->functions = calloc(MAX_FUNCTIONS, sizeof(*platform->functions));
    while (input.bytes && platform->function_count < MAX_FUNCTIONS)
        sound &= take_function(platform, &input);
    pci_functions_sort(platform->functions, platform->function_count);
    pci_functions_link(platform->functions, platform->function_count);
    check_tree(platform, PCI_FROM_FIRMWARE);
    check_gate(platform, request);
    return sound;
}

static bool try_text(struct platform *platform, struct span input)
{
    if (!fuzz_read_recording(recording_read_pci, platform, input))
        return false;
    for (size_t i = 0; i < platform->function_count; i++) {
        const struct pci_function *function = &platform->functions[i];

        assert_in_range(function->config_bytes, 64, PCI_CONFIG_BYTES);
        assert_true(i == 0 || pci_address_compare(function[-1].address, function->address) < 0);
    }
    check_tree(platform, PCI_FROM_DUMP);
    check_gate(platform, (struct grant_request){.text = "it", .whole_bar = true});
    return true;
}

static bool run(struct span input)
{
    enum form form = fuzz_take(&input, 1) % FORM_COUNT;
    struct platform platform = {0};

    expect_fresh_log();

    bool accepted = (form == FORM_BINARY ? try_binary : try_text)(&platform, input);
    fuzz_finish_snapshot(&platform);
    return accepted;
}

const struct fuzz_target fuzz_pci = {prepare, run};
