#include "drivers/pcibus/ecam.h"

#include "arch/io.h"
#include "drivers/pcibus/config.h"
#include "drivers/platform/acpi.h"
#include "tests/host/expect.h"

#define ANSWER 0x11101af4

static struct ecam_window windows[] = {
    {.segment = 0, .first_bus = 0x10, .last_bus = 0x1f, .base = {0xb0000000}},
    {.segment = 0, .first_bus = 0x80, .last_bus = 0x80, .base = {0xc0000000}},
    {.segment = 0x100, .first_bus = 0, .last_bus = 0xff, .base = {0x4010000000}},
};
static const struct platform platform = {.ecam = windows, .ecam_count = COUNT_OF(windows)};

/* cmocka fails a case on any read that it did not expect. */
static uint64_t read_dword(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    (void)io;
    assert_false(port);
    assert_int_equal(bytes, 4);
    check_expected(address);
    return ANSWER;
}

static void assert_reads(struct pci_address function, size_t offset, uint64_t expected)
{
    uint32_t value = 0;

    expect_value(read_dword, address, expected);
    assert_int_equal(ecam_read32(&platform, function, offset, &value), OK);
    assert_int_equal(value, ANSWER);
}

static enum error try_read(uint16_t segment, uint8_t bus, size_t offset)
{
    uint32_t value;

    return ecam_read32(&platform, (struct pci_address){segment, bus, 0, 0}, offset, &value);
}

CASE(a_range_covers_only_its_own_buses)
{
    assert_int_equal(ecam_range(&windows[0]).base.value, 0xb1000000);
    assert_int_equal(ecam_range(&windows[0]).bytes, 16 * MIB);
    assert_int_equal(ecam_range(&windows[1]).bytes, MIB);
    assert_int_equal(ecam_range(&windows[2]).bytes, 256 * MIB);
}

CASE(an_address_counts_from_bus_zero_of_the_window_that_serves_it)
{
    assert_reads((struct pci_address){0, 0x10, 0, 0}, 0, 0xb1000000);
    assert_reads((struct pci_address){0, 0x1f, 1, 2}, 0x10, 0xb1f0a010);
    assert_reads((struct pci_address){0, 0x80, 0, 0}, 0, 0xc8000000);
    assert_reads((struct pci_address){0x100, 0xff, 31, 7}, 0xffc, 0x401ffffffc);
}

CASE(a_function_outside_every_window_is_not_read)
{
    assert_int_equal(try_read(0, 0x0f, 0), ERR_NOT_FOUND);
    assert_int_equal(try_read(0, 0x20, 0), ERR_NOT_FOUND);
    assert_int_equal(try_read(1, 0x10, 0), ERR_NOT_FOUND);
}

CASE(a_misaligned_offset_or_one_in_the_next_function_is_not_read)
{
    assert_int_equal(try_read(0, 0x10, 2), ERR_INVALID);
    assert_int_equal(try_read(0, 0x10, PCI_CONFIG_BYTES), ERR_INVALID);
}

static bool parses_as_quirk(const char *oem)
{
    uint8_t mcfg[44] = {'M', 'C', 'F', 'G', sizeof(mcfg)};
    struct platform parsed = {0};

    memcpy(mcfg + 10, oem, sizeof(parsed.mcfg_oem));
    assert_int_equal(acpi_parse_table(&parsed, mcfg, sizeof(mcfg)), OK);
    return parsed.ecam_quirk;
}

CASE(the_windows_of_a_chip_that_is_known_to_differ_are_not_read)
{
    struct platform board = platform;
    const struct pci_address address = {0, 0x10, 0, 0};
    vaddr_t space;

    board.ecam_quirk = parses_as_quirk("HISI  HIP07   ");
    assert_int_equal(ecam_read32(&board, address, 0, &(uint32_t){0}), ERR_NOT_FOUND);
    board.ecam_quirk = parses_as_quirk("HISI  HIP08   ");
    assert_int_equal(ecam_locate(&board, address, &space), OK);
}

/* The function is on the ports. Its window shows `mirrored` in every dword. */
static uint32_t mirrored, command;
static unsigned window_writes;

static uint64_t read_either(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    (void)io;
    assert_true(bytes == 4 && (!port || address == 0xcfc));
    return port ? command : mirrored;
}

static void write_either(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                         uint64_t value)
{
    (void)io;
    assert_int_equal(bytes, port && address == 0xcf8 ? 4 : 2);
    window_writes += !port;
    if (port && address == 0xcfc)
        command = (uint32_t)value;
}

CASE(a_window_that_disagrees_with_firmware_is_never_written)
{
    static struct host_io io = {.read = read_either, .write = write_either};
    uint32_t copy[16] = {ANSWER, 0, 0x05000001}, value;
    struct pci_function function = {
        .address = {0, 0x10, 0, 0}, .config = (uint8_t *)copy, .config_bytes = sizeof(copy)};

    host_io = &io;
    expect_fresh_log();
    for (size_t i = 0; i <= 2; i += 2) {
        mirrored = copy[i];
        command = 0;
        assert_int_equal(pci_config_change_command(&platform, &function, PCI_COMMAND_MEMORY, 0),
                         OK);
        assert_int_equal(command, PCI_COMMAND_MEMORY);
    }
    assert_contains(expect_log(), "0000:10:00.0: ECAM does not show what firmware found");

    function.address.segment = 0x100;
    assert_int_equal(pci_config_read32(&platform, &function, PCI_COMMAND, &value), ERR_DEVICE);
    assert_int_equal(pci_config_change_command(&platform, &function, 2, 0), ERR_DEVICE);
    assert_int_equal(window_writes, 0);
}

static int install_model(void **state)
{
    static struct host_io io = {.read = read_dword};

    (void)state;
    host_io = &io;
    return 0;
}

FIXTURE(.setup = install_model);
