/* The error watch, over an ECAM window that takes only aligned dword reads, and no ports. */
#include "arch/io.h"
#include "drivers/pcibus/ecam.h"
#include "drivers/pcibus/watch.h"
#include "tests/host/drivers/pci/pci_board.h"
#include "tests/host/expect.h"

static struct pci_function *root, *bystander, *upstream, *device;
static struct pci_watch watch;
static struct ecam_window window;
static uint32_t ecam[3 * MIB / sizeof(uint32_t)];

static uint32_t *live(const struct pci_function *function, size_t offset)
{
    vaddr_t space;

    assert_int_equal(ecam_locate(&board, function->address, &space), OK);
    return vaddr_pointer(vaddr_add(space, offset));
}

static uint64_t read_ecam(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    (void)io;
    assert_true(!port && bytes == 4);
    return *(const uint32_t *)vaddr_pointer(vaddr(address));
}

static int setup(void **state)
{
    /* With no function for writes, one would end the program. */
    static struct host_io io = {.read = read_ecam};

    (void)state;
    host_io = &io;
    window = (struct ecam_window){.segment = 1, .last_bus = 2, .base = identity_paddr(ecam)};
    board.ecam = &window;
    board.ecam_count = 1;
    board_express(root = board_add_bridge(0x100, 1, 1, 2), PCI_PORT_ROOT);
    board_express(bystander = board_add(0x100, 2, 0), PCI_PORT_INTEGRATED);
    board_express(upstream = board_add_bridge(0x101, 0, 2, 2), PCI_PORT_UPSTREAM);
    board_express(device = board_add(0x102, 0, 0), PCI_PORT_ENDPOINT);
    board_put(device, BOARD_AER + 0x10, BIT(0));
    for (size_t i = 0; i < board.function_count; i++)
        memcpy(live(&board.functions[i], 0), board.functions[i].config, PCI_CONFIG_BYTES);

    board_tree();
    watch = (struct pci_watch){.platform = &board};
    return pci_watch_add_path(&watch, upstream) || pci_watch_add_path(&watch, device);
}

static int teardown(void **state)
{
    pci_watch_free(&watch);
    board.ecam = NULL;
    return board_clear(state);
}

static bool was_benign;

static void report(const struct pci_function *function, const char *news, bool is_benign)
{
    was_benign = is_benign;
    struct message line = {0};

    message_add(&line, "bus %u %s", function->address.bus, news);
    board_printer.print(NULL, line.text);
}

static const char *poll(void)
{
    pci_watch_poll(&watch, report);
    return board_printed();
}

CASE(new_errors_on_the_path_are_named_once_from_the_device_up)
{
    assert_string_equal(poll(), "");
    *live(root, BOARD_AER + 0x30) |= BIT(2);
    *live(root, 0x1c) |= BIT(16 + 13);
    *live(bystander, BOARD_AER + 0x04) |= BIT(12);
    *live(upstream, BOARD_AER + 0x04) |= BIT(14);
    *live(device, 0x04) |= BIT(16 + 15);
    *live(device, BOARD_EXPRESS + 0x08) |= BIT(16 + 2);
    *live(device, BOARD_AER + 0x10) |= BIT(7);
    assert_string_equal(poll(),
                        "bus 2 logged status=parity device=fatal correctable=bad-dllp\n"
                        "bus 1 logged uncorrectable=completion-timeout\n"
                        "bus 0 logged secondary=received-master-abort root=uncorrectable\n");
    assert_string_equal(poll(), "");
}

CASE(the_other_bits_of_those_dwords_are_no_errors)
{
    *live(device, 0x04) |= 0x0008ffff;
    *live(device, BOARD_EXPRESS + 0x08) |= 0x0030ffff;
    *live(root, BOARD_AER + 0x30) |= 0xf8000000;
    assert_string_equal(poll(), "");
}

CASE(an_error_that_a_reset_cleared_can_come_again)
{
    *live(device, BOARD_AER + 0x10) = 0;
    assert_string_equal(poll(), "");
    *live(device, BOARD_AER + 0x10) = BIT(0);
    assert_string_equal(poll(), "bus 2 logged correctable=receiver\n");
}

CASE(a_function_that_is_gone_is_not_taken_for_one_with_every_error)
{
    memset(live(device, 0), 0xff, PCI_CONFIG_BYTES);
    assert_string_equal(poll(), "bus 2 stopped answering: it reads as all ones\n");
    assert_string_equal(poll(), "");
    memcpy(live(device, 0), device->config, PCI_CONFIG_BYTES);
    assert_string_equal(poll(), "");
}

CASE(only_an_error_that_was_corrected_or_is_masked_is_benign)
{
    *live(device, BOARD_AER + 0x10) |= BIT(6);
    assert_contains(poll(), "bad-tlp");
    assert_true(was_benign);

    *live(device, BOARD_AER + 0x08) = BIT(20);
    *live(device, BOARD_AER + 0x04) |= BIT(20);
    assert_contains(poll(), "unsupported-request");
    assert_true(was_benign);

    *live(device, BOARD_AER + 0x10) |= BIT(7);
    *live(device, BOARD_AER + 0x04) |= BIT(12);
    assert_contains(poll(), "poisoned-tlp");
    assert_false(was_benign);

    *live(root, BOARD_AER + 0x30) |= BIT(2);
    assert_contains(poll(), "root=uncorrectable");
    assert_false(was_benign);
}

FIXTURE(.setup = setup, .teardown = teardown);
