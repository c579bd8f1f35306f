#include <stdio.h>
#include <string.h>

#include "tests/host/drivers/platform/parser_support.h"

static uint8_t config[PCI_CONFIG_BYTES];

static void put32(size_t offset, uint32_t value)
{
    put_le(config + offset, 4, value);
}

/* Power management at 0x40, MSI-X at 0x9c, PCI Express at 0x60, AER at 0x100 and ARI at 0x140. */
static struct pci_function endpoint(void)
{
    memset(config, 0, sizeof(config));
    put32(0x00, 0x5678abcd);
    put32(0x04, 0x00100006);
    put32(0x08, 0x01080203);
    put32(0x0c, 0x00800000);
    put32(0x10, 0x8000000c);
    put32(0x14, 0x00000041);
    put32(0x18, 0x0000c005);
    put32(0x1c, 0xfe001000);
    put32(0x24, 0xfd000004);
    put32(0x34, 0x43);
    put32(0x40, 0x00009c01);
    put32(0x9c, 0x80406011);
    put32(0xa0, 0x00002003);
    put32(0xa4, 0x00003008);
    put32(0x60, 0x00020010);
    put32(0x6c, 0x00400d04);
    put32(0x70, 0x10810000);
    put32(0x100, 0x14020001);
    put32(0x140, 0x0001000e);

    struct pci_function function = {.config = config, .config_bytes = sizeof(config)};
    assert_int_equal(pci_function_decode(&function), OK);
    return function;
}

static void assert_capabilities(const struct pci_function *function, const char *expected)
{
    struct pci_capability_walk walk = {.function = function};
    char seen[64] = "";

    for (size_t length = 0; length < 50 && pci_capability_next(&walk); length = strlen(seen))
        snprintf(seen + length, sizeof(seen) - length, " %x", walk.offset);
    assert_string_equal(seen, expected);
}

static void assert_bar(struct pci_bar bar, enum pci_bar_kind kind, uint64_t address, bool prefetch)
{
    assert_int_equal(bar.kind, kind);
    assert_int_equal(bar.bus_address, address);
    assert_int_equal(bar.prefetchable, prefetch);
}

CASE(the_header_gives_ids_and_bars)
{
    struct pci_function function = endpoint();

    function.bars[0].cpu.bytes = GIB;
    assert_int_equal(pci_function_decode(&function), OK);
    assert_int_equal(function.vendor_id, 0xabcd);
    assert_int_equal(function.device_id, 0x5678);
    assert_int_equal(function.class_code, 0x010802);
    assert_int_equal(function.header_type, PCI_HEADER_ENDPOINT);
    assert_int_equal(function.bars[0].cpu.bytes, GIB);
    assert_bar(function.bars[0], PCI_BAR_MEM64, 0x4180000000, true);
    assert_bar(function.bars[1], PCI_BAR_NONE, 0, false);
    assert_bar(function.bars[2], PCI_BAR_IO, 0xc004, false);
    assert_bar(function.bars[3], PCI_BAR_MEM32, 0xfe001000, false);
    assert_bar(function.bars[4], PCI_BAR_NONE, 0, false);
    assert_bar(function.bars[5], PCI_BAR_NONE, 0, false);
}

CASE(a_bridge_has_buses_where_an_endpoint_has_bars)
{
    struct pci_function function = endpoint();
    struct pci_bridge_buses buses;

    assert_int_equal(pci_bridge_buses(&function, &buses), ERR_NOT_FOUND);
    config[0x0e] = 0x81;
    put32(0x18, 0x00090302);
    assert_int_equal(pci_function_decode(&function), OK);
    assert_int_equal(function.bars[2].kind, PCI_BAR_NONE);
    assert_int_equal(pci_bridge_buses(&function, &buses), OK);
    assert_int_equal(buses.primary, 2);
    assert_int_equal(buses.secondary, 3);
    assert_int_equal(buses.subordinate, 9);
}

CASE(a_function_that_is_gone_or_not_ready_is_an_error)
{
    struct pci_function function = endpoint();

    put32(0, UINT32_MAX); /* a virtual function */
    assert_int_equal(pci_function_decode(&function), OK);
    put32(0, 0xffff0001);
    assert_int_equal(pci_function_decode(&function), ERR_DEVICE);
    assert_int_equal(function.bars[0].kind, PCI_BAR_NONE);
    memset(config, 0xff, sizeof(config));
    assert_int_equal(pci_function_decode(&function), ERR_DEVICE);
    assert_capabilities(&function, "");
}

CASE(walks_end_on_loops_and_mirrors)
{
    struct pci_function function = endpoint();

    assert_capabilities(&function, " 40 9c 60 100 140");
    assert_int_equal(pci_capability_find(&function, 0x01), 0x40);
    assert_int_equal(pci_capability_find(&function, 0x0e), 0);
    assert_int_equal(pci_extended_capability_find(&function, 0x01), 0x100);

    config[0x61] = 0x9c;
    put32(0x140, 0x1001000e);
    assert_capabilities(&function, " 40 9c 60 100 140");
    put32(0x140, 0x0081000e);
    assert_capabilities(&function, " 40 9c 60 100 140");
    memcpy(config + 0x100, config, 0x100);
    assert_capabilities(&function, " 40 9c 60");

    function = endpoint();
    config[0x9d] = 0; /* conventional PCI has no extended space */
    assert_capabilities(&function, " 40 9c");
    config[0x06] = 0;
    assert_capabilities(&function, "");
}

CASE(the_link_has_a_trained_and_a_best_rate)
{
    struct pci_function function = endpoint();
    struct pci_link link;

    assert_int_equal(pci_link_read(&function, &link), OK);
    assert_int_equal(link.speed_mts, 2500);
    assert_int_equal(link.width, 8);
    assert_int_equal(link.max_speed_mts, 16000);
    assert_int_equal(link.max_width, 16);
    config[0x62] = 0x92;
    assert_int_equal(pci_link_read(&function, &link), ERR_NOT_FOUND);
}

CASE(msix_areas_are_found_or_admitted_unknown)
{
    struct pci_function function = endpoint();
    struct pci_msix_areas areas;

    assert_int_equal(pci_msix_areas(&function, &areas), OK);
    assert_int_equal(areas.table.bar, 3);
    assert_int_equal(areas.table.offset, 0x2000);
    assert_int_equal(areas.table.bytes, 65 * 16);
    assert_int_equal(areas.pba.bar, 0);
    assert_int_equal(areas.pba.offset, 0x3008);
    assert_int_equal(areas.pba.bytes, 16);

    config[0xa4] = 6;
    assert_int_equal(pci_msix_areas(&function, &areas), ERR_MALFORMED);
    config[0x41] = 0x10;
    assert_int_equal(pci_msix_areas(&function, &areas), ERR_MALFORMED);
    config[0x41] = 0x60;
    assert_int_equal(pci_msix_areas(&function, &areas), ERR_NOT_FOUND);
}

CASE(addresses_sort_and_print)
{
    struct pci_function functions[] = {
        {.address = {1, 0, 0, 0}},
        {.address = {0, 9, 0, 1}},
        {.address = {0, 9, 0, 0}},
        {.address = {0, 8, 31, 7}},
    };
    static const char *const expected[] = {"0000:08:1f.7", "0000:09:00.0", "0000:09:00.1",
                                           "0001:00:00.0"};
    char text[16];

    pci_functions_sort(functions, COUNT_OF(functions));
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        snprintf(text, sizeof(text), PCI_ADDRESS_FORMAT, PCI_ADDRESS_ARGS(functions[i].address));
        assert_string_equal(text, expected[i]);
        assert_int_equal(pci_address_compare(functions[i].address, functions[i].address), 0);
    }
}

static void check_damaged(const uint8_t *input, size_t bytes)
{
    struct pci_function function = {.config = (uint8_t *)input, .config_bytes = bytes};
    struct pci_capability_walk walk = {.function = &function};
    struct pci_msix_areas areas;
    struct pci_link link;

    assert_int_equal(pci_function_decode(&function) == ERR_MALFORMED, bytes < 64);
    assert_int_equal(pci_config_u16(&function, bytes - 1), UINT16_MAX);
    for (size_t steps = 0; pci_capability_next(&walk); steps++) {
        assert_true(steps < bytes / 4);
        assert_in_range(walk.offset, walk.extended ? 0x100 : 0x40, bytes - 1);
    }
    if (pci_link_read(&function, &link) == OK)
        assert_in_range(link.speed_mts, 0, 128000);
    if (pci_msix_areas(&function, &areas) == OK)
        assert_true(areas.table.bar < PCI_BAR_COUNT && areas.pba.bar < PCI_BAR_COUNT);
}

/* The gate must never hear "no MSI-X" because the copy was short. */
static void check_cut(const uint8_t *input, size_t bytes)
{
    struct pci_function function = {.config = (uint8_t *)input, .config_bytes = bytes};
    struct pci_msix_areas areas;

    assert_int_equal(pci_msix_areas(&function, &areas), bytes < 0xa8 ? ERR_MALFORMED : OK);
    check_damaged(input, bytes);
}

CASE(damaged_copies_are_read_within_bounds)
{
    for_each_truncation(endpoint().config, sizeof(config), check_cut);
    for_seeded_mutations(config, 0x144, check_damaged);
}
