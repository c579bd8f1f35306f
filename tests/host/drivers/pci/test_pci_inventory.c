/* The tree, its lines and the findings. test_inspect_inventory.py has the recorded machines. */
#include "arch/lib/message.h"
#include "drivers/pci/findings.h"
#include "drivers/pci/inventory.h"
#include "drivers/pcibus/config.h"
#include "tests/host/drivers/pci/pci_board.h"
#include "tests/host/expect.h"

#define BAR_IO 0x1
#define BAR_PREFETCHABLE 0x8
#define BAR_64 0x4
#define AFTER_AER 0x200

static const char *findings(void)
{
    assert_int_equal(pci_findings_print(board_tree(), PCI_FROM_FIRMWARE, &board_printer), OK);
    return board_printed();
}

static const char *inventory(void)
{
    assert_int_equal(pci_inventory_print(board_tree(), &board_printer), board.function_count);
    return board_printed();
}

static void put_bar(struct pci_function *function, unsigned index, uint64_t value, uint64_t bytes)
{
    function->bars[index].cpu = (struct phys_range){paddr(value & ~0xfULL), bytes};
    board_put(function, 0x10 + 4 * index, (uint32_t)value);
    if (value & BAR_64)
        board_put(function, 0x14 + 4 * index, value >> 32);
}

static struct pci_function *port, *device;

/* The port forwards 0x80000000-0x801fffff, and as prefetchable 0x10_00000000-0x1f_ffffffff. */
static void add_port_and_device(void)
{
    port = board_add_bridge(0, 1, 1, 2);
    board_express(port, PCI_PORT_ROOT);
    board_put(port, 0x20, 0x80108000);
    board_put(port, 0x24, 0xfff10001);
    board_put(port, 0x28, 0x10);
    board_put(port, 0x2c, 0x1f);
    device = board_add(1, 0, 0);
    board_express(device, PCI_PORT_ENDPOINT);
}

CASE(the_tree_is_depth_first_under_each_root_bus)
{
    assert_string_equal(inventory(), "");
    board_add_bridge(0, 1, 3, 4);
    board_add_bridge(0, 2, 1, 1);
    board_add(1, 0, 0);
    board_add(4, 0, 0);
    board_add(0x80, 0, 0);
    board_add(0x701, 0, 0);
#define ENDPOINT " function id=abcd:1234 class=000000 revision=00 parent="
#define BRIDGE " function id=abcd:1234 class=060400 revision=00 parent="
    assert_string_equal(inventory(), "PCI 0000:00 root\n"
                                     "PCI   0000:00:01.0" BRIDGE "0000:00\n"
                                     "PCI   0000:00:01.0 bridge buses=03-04\n"
                                     "PCI     0000:04:00.0" ENDPOINT "0000:00:01.0\n"
                                     "PCI   0000:00:02.0" BRIDGE "0000:00\n"
                                     "PCI   0000:00:02.0 bridge buses=01-01\n"
                                     "PCI     0000:01:00.0" ENDPOINT "0000:00:02.0\n"
                                     "PCI 0000:80 root\n"
                                     "PCI   0000:80:00.0" ENDPOINT "0000:80\n"
                                     "PCI 0007:01 root\n"
                                     "PCI   0007:01:00.0" ENDPOINT "0007:01\n");
}

CASE(what_no_recording_has_is_decoded)
{
    add_port_and_device();
    put_bar(device, 0, 64 * GIB | BAR_64 | BAR_PREFETCHABLE, 64 * GIB);
    device->bars[0].cpu.base = paddr(TIB);
    board_put(device, AFTER_AER, PCI_EXTENDED_RESIZABLE_BAR);
    board_put(device, AFTER_AER + 4, 0x00100010);
    board_put(device, AFTER_AER + 8, 0x80001020);
    board_put(device, BOARD_AER + 0x04, BIT(18) | BIT(30));
    board_put(device, BOARD_AER + 0x18, 18);
    board_put(device, BOARD_AER + 0x1c, 0x60000010);
    board_put(port, BOARD_AER + 0x30, 0xf8000044);

    const char *text = inventory();
    assert_contains(text,
                    "kind=mem64 prefetchable=yes bus=0x1000000000 cpu=0x10000000000 size=64G");
    assert_contains(text, "resizable index=0 size=64G supported=1M,64G,8E\n");
    assert_contains(text, " header=60000010,00000000,00000000,00000000\n");
    assert_contains(text, "errors uncorrectable=malformed-tlp,bit30\n");
    assert_contains(text, "errors root=uncorrectable,fatal\n");
}

CASE(a_link_is_held_to_what_both_ends_can_do)
{
    add_port_and_device();
    struct pci_function *second = board_add(1, 0, 1);
    board_express(second, PCI_PORT_ENDPOINT);
    board_link(port, 3, 8, 3, 16);
    board_link(device, 3, 8, 5, 8);
    assert_string_equal(findings(), "");

    board_link(device, 1, 4, 5, 8);
    board_link(second, 1, 4, 5, 8);
    assert_string_equal(
        findings(),
        "WARN 0000:01:00.0 link-speed: 2.5 GT/s, though it and 0000:00:01.0 can both do 8 GT/s\n"
        "WARN 0000:01:00.0 link-width: x4, though it and 0000:00:01.0 can both do x8\n");
    board_put(port, BOARD_EXPRESS + 0x30, 1);
    assert_contains(findings(), "8 GT/s; the port's target speed holds it there\n");

    /* Inside a switch there is no link. */
    board_express(port, PCI_PORT_UPSTREAM);
    assert_string_equal(findings(), "");
}

CASE(payload_sizes_must_match_and_be_supported)
{
    add_port_and_device();
    board_put(port, BOARD_EXPRESS + 0x08, 1 << 5);
    assert_string_equal(findings(),
                        "WARN 0000:01:00.0 payload: set to 128 bytes, but 0000:00:01.0 to 256\n");
    board_put(device, BOARD_EXPRESS + 0x08, 2 << 5);
    assert_contains(findings(), "payload: set to 512 bytes, but it supports only 256\n");
    board_put(device, BOARD_EXPRESS + 0x08, 1 << 5);

    struct pci_function *second = board_add(1, 0, 1);
    board_express(second, PCI_PORT_ENDPOINT);
    assert_contains(findings(), "WARN 0000:01:00.1 payload");
    board_put(second, AFTER_AER, PCI_EXTENDED_ARI);
    assert_string_equal(findings(), "");
}

CASE(a_resizable_bar_should_have_its_greatest_size)
{
    add_port_and_device();
    board_put(device, AFTER_AER, PCI_EXTENDED_RESIZABLE_BAR);
    board_put(device, AFTER_AER + 4, BITS(14, 8) << 4);
    board_put(device, AFTER_AER + 8, 8 << 8 | 1 << 5 | 2);
    assert_string_equal(
        findings(), "WARN 0000:01:00.0 resizable: BAR 2 has 256 MiB, though it can have 16 GiB\n");
    board_put(device, AFTER_AER + 8, 14 << 8 | 1 << 5 | 2);
    assert_string_equal(findings(), "");
}

CASE(a_bar_needs_an_address_that_firmware_confirms)
{
    device = board_add(0, 0, 0);
    put_bar(device, 0, BAR_64, 0);
    put_bar(device, 2, 0x90000000, 0);
    assert_string_equal(findings(), "WARN 0000:00:00.0 unassigned: BAR 0 has no address\n"
                                    "WARN 0000:00:00.0 unassigned: BAR 2 holds 0x90000000, which "
                                    "firmware does not confirm\n");
    assert_int_equal(pci_findings_print(board_tree(), PCI_FROM_DUMP, &board_printer), OK);
    assert_null(strstr(board_printed(), "BAR 2"));
}

CASE(a_bar_must_lie_in_a_window_of_its_kind)
{
    static const struct {
        uint64_t value, bytes;
        const char *missed;
    } cases[] = {
        {0x80000000, 2 * MIB, NULL},
        {0x80000000, 4 * MIB, "not inside the memory window of 0000:00:01.0"},
        {0x7ff00000, MIB, "outside-window: BAR 0 at 0x7ff00000"},
        {0x80100000 | BAR_PREFETCHABLE, MIB, "not-prefetchable: BAR 0 at 0x80100000 is"},
        {64 * GIB | BAR_64 | BAR_PREFETCHABLE, 64 * GIB, NULL},
        {128 * GIB | BAR_64 | BAR_PREFETCHABLE, MIB, "the prefetchable window"},
        {64 * GIB | BAR_64, MIB, "the memory window"},
        {0x1000 | BAR_IO, 32, "the io window"},
    };

    add_port_and_device();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        board_put(device, 0x14, 0);
        put_bar(device, 0, cases[i].value, cases[i].bytes);
        if (cases[i].missed)
            assert_contains(findings(), cases[i].missed);
        else
            assert_string_equal(findings(), "");
    }
    board_put(port, 0x08, 0x06040100);
    assert_string_equal(findings(), "");
}

CASE(windows_and_vf_bars_must_lie_in_the_window_above)
{
    add_port_and_device();
    board_put(device, AFTER_AER, PCI_EXTENDED_SRIOV);
    board_put(device, AFTER_AER + 0x28, 0x90000000);
    board_put(board_add_bridge(1, 1, 2, 2), 0x20, 0x80208010);

    const char *text = findings();
    assert_contains(text, "0000:01:00.0 outside-window: VF BAR 1 at 0x90000000");
    assert_contains(text, "0000:01:01.0 outside-window: the memory window at 0x80100000");
}

CASE(overlaps_are_found_past_a_smaller_neighbour)
{
    put_bar(board_add(0, 0, 0), 0, 0x80000000, 4 * MIB);
    put_bar(board_add(0, 1, 0), 1, 0x80100000, 4 * KIB);
    board_put(board_add_bridge(0, 2, 1, 1), 0x20, 0x80308030);
    put_bar(board_add(0, 3, 0), 0, 0x80400000, 4 * KIB);
    put_bar(board_add(0, 4, 0), 0, 0x80000000 | BAR_IO, 32);
    assert_string_equal(findings(),
                        "WARN 0000:00:01.0 overlap: BAR 1 at 0x80100000 overlaps BAR 0 at "
                        "0x80000000 of 0000:00:00.0\n"
                        "WARN 0000:00:02.0 overlap: the memory window at 0x80300000 overlaps "
                        "BAR 0 at 0x80000000 of 0000:00:00.0\n");
}

CASE(root_buses_may_share_bus_addresses_but_not_cpu_addresses)
{
    put_bar(board_add(0, 0, 0), 0, 0x80000000, MIB);
    device = board_add(0x100, 0, 0);
    put_bar(device, 0, 0x80000000, MIB);
    assert_contains(findings(), "of 0000:00:00.0, by CPU address\n");
    device->bars[0].cpu.base = paddr(TIB);
    assert_string_equal(findings(), "");
}

CASE(intel_vmd_is_said_to_hide_devices)
{
    board_put(board_add(0, 14, 0), 0, 0x467f8086);
    assert_string_equal(findings(),
                        "WARN 0000:00:0e.0 hidden: what is behind Intel VMD is not listed\n");
}

CASE(bus_numbers_must_nest)
{
    board_add_bridge(0, 0, 0, 0);
    board_add_bridge(0, 1, 1, 2);
    board_add_bridge(1, 0, 2, 3);
    assert_string_equal(findings(),
                        "WARN 0000:00:00.0 buses: 00-00 is not a range above the bridge's own bus\n"
                        "WARN 0000:01:00.0 buses: 02-03 is outside 01-02 of 0000:00:01.0\n");
}

CASE(logged_errors_are_told_from_those_of_a_scan)
{
    add_port_and_device();
    board_put(port, 0x1c, 0x200000f0);
    board_put(device, BOARD_AER + 0x04, BIT(0));
    assert_string_equal(findings(), "");

    board_put(device, BOARD_EXPRESS + 0x08, BIT(16));
    assert_contains(findings(), "already logged: device=correctable\n");
    board_put(device, BOARD_AER + 0x10, BIT(13));
    assert_contains(findings(), "already logged, perhaps by a scan for devices: device=");
    board_put(device, BOARD_AER + 0x10, BIT(13) | BIT(6));
    assert_string_equal(findings(), "WARN 0000:01:00.0 errors: already logged: device=correctable "
                                    "correctable=bad-tlp,advisory-non-fatal\n");

    board_put(device, BOARD_AER + 0x04, UINT32_MAX);
    assert_contains(findings(), "device=0x1 uncorrectable=0xfffffffe correctable=0x2040\n");
}

static size_t count_lines(const char *text)
{
    size_t count = 0;

    for (size_t length = 0; *text; text++) {
        length = *text == '\n' ? 0 : length + 1;
        count += length == 0;
        assert_true(length < MESSAGE_BYTES - 1);
    }
    return count;
}

/* Every pair overlaps, and there are eight million pairs. */
CASE(findings_grow_with_the_functions_and_not_with_their_pairs)
{
    for (unsigned i = 0; i < BOARD_MAX_FUNCTIONS; i++)
        put_bar(board_add(i / 64 << 8, i % 64 / 8, i % 8), 0, 0x80000000, MIB);
    assert_int_equal(count_lines(inventory()), 64 + 2 * BOARD_MAX_FUNCTIONS);
    assert_in_range(count_lines(findings()), BOARD_MAX_FUNCTIONS - 1, 2 * BOARD_MAX_FUNCTIONS);
}

CASE(the_deepest_tree_keeps_its_lines_whole)
{
    for (unsigned bus = 0; bus < 255; bus++)
        board_add_bridge(bus, 0, bus + 1, 255);
    assert_int_equal(board_tree()->nodes[254].depth, 254);
    assert_int_equal(count_lines(inventory()), 1 + 2 * 255);
}

/* Noise, but with the capabilities that are decoded, some of them at the very end of the space. */
static void add_random_function(unsigned bus, unsigned number, uint64_t *seed)
{
    static const uint32_t extended[] = {PCI_EXTENDED_AER, PCI_EXTENDED_SRIOV,
                                        PCI_EXTENDED_RESIZABLE_BAR, PCI_EXTENDED_VF_RESIZABLE_BAR};
    struct pci_function *function = board_add(bus, number, 0);
    unsigned last = PCI_CONFIG_BYTES - 4 - expect_random(seed) % 32 * 4;

    for (size_t i = 4; i < PCI_CONFIG_BYTES; i++)
        function->config[i] = (uint8_t)expect_random(seed);
    function->config[0x0e] %= 3;
    function->config[0x19] %= 10;
    function->config[0x34] = 0x40 + expect_random(seed) % 0xc0;
    function->config[function->config[0x34] & ~3] = PCI_CAPABILITY_EXPRESS;
    function->config[function->config[(function->config[0x34] & ~3) + 1] & ~3] =
        PCI_CAPABILITY_ENHANCED_ALLOCATION;
    board_put(function, 0x100, last << 20 | extended[expect_random(seed) % 4]);
    board_put(function, last, extended[expect_random(seed) % 4]);
    if (expect_random(seed) % 4 == 0)
        function->config_bytes = 64 + expect_random(seed) % 256;
}

CASE(any_bytes_give_a_tree_whose_parents_lead_to_their_children)
{
    uint64_t seed = 1;

    for (unsigned round = 0; round < 100; round++) {
        for (unsigned i = 0; i < 32; i++)
            add_random_function(i / 4, i % 4, &seed);
        assert_true(count_lines(inventory()) > 32);
        assert_contains(findings(), "WARN ");

        const struct pci_tree *tree = board_tree();
        for (size_t i = 0; i < tree->count; i++) {
            const struct pci_node *parent = tree->nodes[i].parent;
            uint8_t bus = board.functions[i].address.bus;
            struct pci_bridge_buses buses;

            if (!parent)
                continue;
            assert_int_equal(pci_bridge_buses(parent->function, &buses), OK);
            assert_in_range(bus, buses.secondary, max_u64(buses.secondary, buses.subordinate));
            assert_true(parent->function->address.bus < bus);
        }
        board_clear(NULL);
    }
}

FIXTURE(.teardown = board_clear);
