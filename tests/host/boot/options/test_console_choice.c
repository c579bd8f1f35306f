#include "boot/options/console_choice.h"

#include "arch/io.h"
#include "tests/host/drivers/efi/fake_firmware.h"
#include "tests/host/drivers/pci/pci_board.h"
#include "tests/host/expect.h"

static struct console_choice choice;
static struct message refusal;

/* Its memory BAR is translated, so the register does not hold the CPU's address. */
static struct pci_function *add_card(void)
{
    struct pci_function *card = board_add(3, 0, 0);

    card->class_code = 0x070002;
    card->bars[0] = (struct pci_bar){PCI_BAR_IO, false, 0xc040, .cpu = {paddr(0xc040), 16}};
    card->bars[2] = (struct pci_bar){PCI_BAR_MEM32, false, GIB, .cpu = {paddr(TIB + GIB), 8 * KIB}};
    card->bars[3] = (struct pci_bar){.kind = PCI_BAR_MEM32};
    return card;
}

static enum error choose(const char *text, bool probe)
{
    struct console_request request = {0};

    if (text)
        assert_int_equal(console_parse(text, &request), OK);
    return console_choose(&request, &board, probe, &choice, &refusal);
}

static void assert_chooses(const char *text, bool probe, const char *expected)
{
    assert_int_equal(choose(text, probe), OK);

    struct message description = uart_describe(&choice.uart);
    assert_string_equal(description.text, expected);
}

static uint8_t scratch;

/* Only the second legacy port is there. */
static uint64_t read_port(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    assert_true(io && port && bytes == 1);
    return address == 0x2ff ? scratch : address == 0x2fd ? 0x60 : 0xff;
}

static void write_port(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                       uint64_t value)
{
    assert_true(io && port && bytes == 1 && address == 0x2ff);
    scratch = (uint8_t)value;
}

CASE(the_option_comes_before_the_tables_and_they_before_a_probe)
{
    static struct host_io io = {.read = read_port, .write = write_port};

    host_io = &io;
    assert_chooses(NULL, true, "16550 at port 0x2f8, from a probe");

    /* From here on, an access would crash. */
    host_io = NULL;
    assert_chooses(NULL, false, "none");
    assert_chooses("none", true, "none, from --console");
    board.console = (struct uart_spec){UART_PL011, false, 0x9000000, 4, 4, "SPCR"};
    assert_chooses(NULL, true, "PL011 at 0x9000000, from SPCR");
    assert_chooses("io:0x3e8", true, "16550 at port 0x3e8, from --console");
}

CASE(a_pci_location_gives_the_cpus_address)
{
    add_card();
    assert_chooses("pci:03:00.0", true, "16550 at port 0xc040, from --console");
    assert_chooses("pci:abcd:1234@8", true, "16550 at port 0xc048, from --console");
    assert_chooses("pci:0000:03:00.0/2@4K,stride=4,width=1", true,
                   "16550 at 0x10040001000 (stride 4, width 1), from --console");
    assert_string_equal(refusal.text, "");
}

CASE(a_place_where_no_uart_can_be_is_refused)
{
    static const char *const cases[][2] = {
        {"pci:05:00.0", "no PCI function has that address"},
        {"pci:04:00.0", "not a serial port"},
        {"pci:03:00.0/1", "absent or unassigned"},
        {"pci:03:00.0/3", "absent or unassigned"},
        {"pci:03:00.0@9", "outside that BAR"},
        {"pci:03:00.0/2@0xfffffffffffffffc", "outside that BAR"},
        {"pci:03:00.0/2@0x1ff0,stride=4", "outside that BAR"},
        {"pci:03:00.0/2@2,width=4", "misaligned"},
        {"pci:03:00.0/2,stride=3", "out of range"},
        {"pci:03:00.0,width=2", "out of range"},
    };

    add_card();
    board_add(4, 0, 0)->bars[0] = board.functions[0].bars[2];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(choose(cases[i][0], true), ERR_DENIED);
        assert_contains(refusal.text, cases[i][0]);
        assert_contains(refusal.text, cases[i][1]);
    }
}

CASE(a_malformed_location_changes_nothing)
{
    static const char *const texts[] = {"pci:",         "pci:03:00.0/",  "pci:03:00.0/6",
                                        "pci:03:00.0@", "pci:03:00.0,x", "pci:03:00.0+8"};
    struct console_request request = {0};

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (console_parse(texts[i], &request) == OK || request.text)
            fail_msg("accepted \"%s\"", texts[i]);
    }
}

static EFI_STATUS EFIAPI attributes(EFI_PCI_IO_PROTOCOL *io,
                                    EFI_PCI_IO_PROTOCOL_ATTRIBUTE_OPERATION operation, UINT64 space,
                                    UINT64 *result)
{
    assert_true(io && operation == EfiPciIoAttributeOperationEnable);
    assert_null(result);
    check_expected(space);
    return space == EFI_PCI_IO_ATTRIBUTE_IO ? EFI_SUCCESS : EFI_UNSUPPORTED;
}

CASE(only_the_space_of_a_uart_on_pci_is_enabled)
{
    static EFI_PCI_IO_PROTOCOL io = {.Attributes = attributes};

    fake_firmware_reset(NULL);
    fake_firmware_install(&io, (EFI_GUID)EFI_PCI_IO_PROTOCOL_GUID, &io);
    add_card()->firmware_handle = &io;
    assert_int_equal(choose("io:0xc040", true), OK);
    assert_int_equal(console_enable(&choice), OK);

    expect_value(attributes, space, EFI_PCI_IO_ATTRIBUTE_IO);
    assert_int_equal(choose("pci:03:00.0", true), OK);
    assert_int_equal(console_enable(&choice), OK);

    expect_value(attributes, space, EFI_PCI_IO_ATTRIBUTE_MEMORY);
    assert_int_equal(choose("pci:03:00.0/2", true), OK);
    assert_int_equal(console_enable(&choice), ERR_FIRMWARE);
}

FIXTURE(.teardown = board_clear);
