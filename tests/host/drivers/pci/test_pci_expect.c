#include "drivers/pci/expect.h"
#include "tests/host/drivers/pci/pci_board.h"
#include "tests/host/expect.h"

static void assert_outcome(const char *text, const char *complaint)
{
    struct pci_expectation expectation;

    assert_int_equal(pci_expectation_parse(text, &expectation), OK);
    assert_int_equal(pci_expectation_check(&expectation, board_tree(), &board_printer), !complaint);
    if (complaint)
        assert_contains(board_printed(), complaint);
    else
        assert_string_equal(board_printed(), "");
}

CASE(what_cannot_be_meant_is_refused)
{
    static const char *const texts[] = {
        "",
        "01:00",
        "01:00.0,",
        "01:00.0/2",
        "01:00.0,width",
        "01:00.0,width=0",
        "01:00.0,width=3",
        "01:00.0,width=68",
        "01:00.0,width=4x",
        "01:00.0,width=4,width=8",
        "01:00.0,speed=",
        "01:00.0,speed=4",
        "01:00.0,speed=2",
        "01:00.0,speed=160",
        "01:00.0,speed=unknown",
        "01:00.0,speed=8,speed=8",
        "01:00.0,count=2",
        "01:00.0,id=02:00.0",
        "abcd:1234,id=abcd:1234",
        "abcd:1234,count=0",
        "01:00.0,bar6=4K",
        "01:00.0,bar0=3K",
        "01:00.0,bar0=4K,bar0=4K",
        "01:00.0,bar0=4K:prefetch",
        "abcd:1234,count=65537",
    };
    struct pci_expectation expectation;

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (pci_expectation_parse(texts[i], &expectation) == OK)
            fail_msg("\"%s\" was accepted", texts[i]);
    }
}

CASE(a_device_must_be_there_as_often_as_stated)
{
    assert_outcome("abcd:1234", "--expect=abcd:1234: expected 1 function, actual 0\n");
    board_add(0, 1, 0);
    board_add(0x200, 1, 0);
    assert_outcome("2:00:01.0,id=abcd:1234", NULL);
    assert_outcome("00:01.0,id=abcd:1235", "0000:00:01.0: expected abcd:1235, actual abcd:1234\n");
    assert_outcome("00:02.0", "actual 0\n");
    assert_outcome("abcd:1234,count=2", NULL);
    assert_outcome("abcd:1234,count=3", "expected 3 functions, actual 2");
    assert_outcome("abcd:1234", "actual 2: 0000:00:01.0 0002:00:01.0\n");
}

CASE(a_link_must_be_up_and_at_least_as_good_as_stated)
{
    struct pci_function *port = board_add_bridge(0, 1, 1, 1);

    assert_outcome("00:01.0,speed=2.5", "expected a PCI Express link, but it has none");
    board_express(port, PCI_PORT_ROOT);
    board_link(port, 4, 16, 4, 16);
    assert_outcome("00:01.0,width=16", "nothing is behind the port");

    struct pci_function *device = board_add(1, 0, 0);
    board_express(device, PCI_PORT_ENDPOINT);
    board_link(device, 3, 8, 5, 16);
    assert_outcome("00:01.0,width=16", NULL);
    assert_outcome("01:00.0,width=8,speed=8", NULL);
    assert_outcome("01:00.0,speed=2.5,width=1", NULL);
    assert_outcome("01:00.0,width=16", "expected x16, actual x8; it can do x16\n");
    assert_outcome("01:00.0,speed=16", "expected 16 GT/s, actual 8 GT/s; it can do 32 GT/s\n");
    assert_outcome("abcd:1234,count=2,width=16", "0000:01:00.0: expected x16");
}

CASE(a_bar_must_have_the_stated_size_and_kind)
{
    struct pci_function *function = board_add(1, 0, 0);

    board_tree();
    function->bars[0].cpu.bytes = 16 * KIB;
    function->bars[2] = (struct pci_bar){.prefetchable = true, .cpu.bytes = 256 * MIB};
    assert_outcome("01:00.0,bar0=16K,bar2=256M:prefetchable", NULL);
    assert_outcome("01:00.0,bar2=32G", "expected 32 GiB in BAR 2, actual 256 MiB");
    assert_outcome("01:00.0,bar0=16K:prefetchable", "BAR 0 is not prefetchable");
    assert_outcome("01:00.0,bar4=4K", "actual none assigned");
}

FIXTURE(.teardown = board_clear);
