#include "drivers/gate/counters.h"

#include "drivers/pci/copy.h"
#include "tests/host/drivers/pci/pci_board.h"
#include "tests/host/expect.h"

#define BASE UINT64_C(0x8000000000)
#define TEXTS(...) ((const char *[]){__VA_ARGS__, NULL})
#define NONE ((const char *[]){NULL})

static struct grant bars[3];
static struct device_grant devices[1];
static struct counter_grant counters[2];
static struct message refusal;

/* BAR 0 has registers, and BAR 2 memory: 1 MiB each. */
static void add_card(unsigned bus, unsigned function)
{
    struct pci_function *card = board_add(bus, 0, function);
    uint64_t base = BASE + (board.function_count - 2) * 2 * MIB;

    card->bars[0] = (struct pci_bar){.kind = PCI_BAR_MEM64, .cpu = {paddr(base + MIB), MIB}};
    card->bars[2] =
        (struct pci_bar){.kind = PCI_BAR_MEM64, .prefetchable = true, .cpu = {paddr(base), MIB}};
}

/* A DesignWare port with 01:00.0 and 01:00.1 below it, and 02:00.0 elsewhere. */
static int start(void **state)
{
    board_clear(state);

    struct pci_function *port = board_add_bridge(0, 0, 1, 1);
    board_put(port, PCI_IDS, 0x010b17cb);
    board_express(port, PCI_PORT_ROOT);
    board_put(port, 0x200, 0x0001000b);
    board_put(port, 0x204, 0x10040002);
    add_card(1, 0);
    add_card(1, 1);
    add_card(2, 0);
    board_tree();
    return 0;
}

static enum error resolve(const char **bar_texts, const char **counter_texts, const char *device)
{
    static const struct uart_spec console;
    struct grants grants = {bars, 0, devices, device != NULL, counters, 0};
    struct grant_request bar_requests[COUNT_OF(bars)];
    struct counter_request requests[COUNT_OF(counters)];
    struct device_request device_request;

    for (; *bar_texts; bar_texts++)
        assert_int_equal(grant_parse(*bar_texts, &bar_requests[grants.bar_count++]), OK);
    for (; *counter_texts; counter_texts++)
        assert_int_equal(grant_parse_counter(*counter_texts, &requests[grants.counter_count++]),
                         OK);
    if (device)
        assert_int_equal(grant_parse_device(device, false, &device_request), OK);
    TRY(grant_resolve(&board, &console, bar_requests, grants.bar_count, bars, &refusal));
    TRY(grant_resolve_devices(&board, &console, (struct driver_list){0}, &device_request,
                              grants.device_count, devices, &refusal));
    return grant_resolve_counters(&board, &console, requests, &grants, &refusal);
}

CASE(parses_the_terms_in_any_order)
{
    static const char *const bad[] = {
        "01:00.0/0",
        "01:00.0+4",
        "01:00.0/0+",
        "01:00.0/6+0",
        "01:00.0/0@4",
        "01:00.0/0+0,width=2",
        "01:00.0/0+0,",
        "01:00.0/0+0,width=48",
        "01:00.0/0+0,counts=reads",
    };
    struct counter_request request;

    assert_int_equal(grant_parse_counter("abcd:1234/4+0x40", &request), OK);
    assert_true(request.place.bar == 4 && request.place.offset == 0x40);
    assert_true(request.place.bytes == 4 && !request.counts_whole);
    assert_int_equal(grant_parse_counter("01:00.0/0+4K,counts=whole,width=8", &request), OK);
    assert_true(request.place.offset == 4096 && request.place.bytes == 8 && request.counts_whole);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_not_equal(grant_parse_counter(bad[i], &request), OK);
}

CASE(refuses_a_register_that_cannot_be_read)
{
    static const char *const examples[][2] = {
        {"03:00.0/0+0", "no PCI function"},
        {"abcd:1234/0+0", "3 functions match"},
        {"00:00.0/0+0", "is a bridge"},
        {"01:00.0/4+0", "BAR 4 of 0000:01:00.0 is absent"},
        {"01:00.0/0+1M", "ends outside BAR 0"},
        {"01:00.0/0+2", "not a multiple of the width"},
        {"01:00.0/0+4,width=8", "not a multiple of the width"},
        {"01:00.0/2+0x800", "its page is all that --bar grants"},
        {"02:00.0/2+0xffc", "on the screen"},
    };

    board.screens[board.screen_count++] = (struct phys_range){paddr(BASE + 4 * MIB), 64};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        assert_int_equal(resolve(TEXTS("01:00.0/2@0+4K"), TEXTS(examples[i][0]), NULL), ERR_DENIED);
        assert_contains(refusal.text, examples[i][0]);
        assert_contains(refusal.text, examples[i][1]);
    }
    assert_int_equal(resolve(NONE, TEXTS("01:00.0/0+0"), NULL), ERR_DENIED);
    assert_contains(refusal.text, "needs --bar");
}

CASE(a_grant_shrinks_to_its_larger_side_of_the_counters_page)
{
    static const struct {
        const char *counter;
        uint64_t offset, bytes;
    } examples[] = {
        {"01:00.0/2+0x10000", 0x11000, 0xf000},  {"01:00.0/2+0x1fffc", 0x10000, 0xf000},
        {"01:00.0/2+0x12ff8", 0x13000, 0xd000},  {"01:00.0/2+0x1c040", 0x10000, 0xc000},
        {"01:00.0/2+0xfffc", 0x10000, 0x10000},  {"01:00.0/2+0x20000", 0x10000, 0x10000},
        {"01:00.0/0+0x10000", 0x10000, 0x10000},
    };

    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        assert_int_equal(resolve(TEXTS("01:00.0/2@64K+64K"), TEXTS(examples[i].counter), NULL), OK);
        assert_int_equal(bars[0].offset, examples[i].offset);
        assert_int_equal(bars[0].range.base.value, BASE + examples[i].offset);
        assert_int_equal(bars[0].range.bytes, examples[i].bytes);
        assert_int_equal(bars[0].spared_bytes, 64 * KIB - examples[i].bytes);
    }
}

CASE(a_counter_goes_to_the_nearest_grants)
{
    const char **all = TEXTS("01:00.0/2", "01:00.1/2", "02:00.0/2");

    assert_int_equal(resolve(all, TEXTS("01:00.1/0+0", "02:00.0/0+8,width=8"), NULL), OK);
    assert_true(!bars[0].counter && bars[1].counter == counters && bars[2].counter == counters + 1);
    assert_int_equal(counters[1].place.range.base.value, BASE + 5 * MIB + 8);
    assert_int_equal(resolve(all + 1, TEXTS("01:00.0/0+0"), NULL), OK);
    assert_true(bars[0].counter && !bars[1].counter);
    assert_int_equal(resolve(all + 2, TEXTS("01:00.0/0+0"), NULL), OK);
    assert_non_null(bars[0].counter);
    assert_int_equal(resolve(all, TEXTS("01:00.0/0+0", "01:00.0/0+4"), NULL), ERR_DENIED);
    assert_contains(refusal.text, "counts the same window");
}

CASE(a_port_counts_only_once_granted_and_only_for_the_grants_below_it)
{
    const char **both = TEXTS("01:00.1/2", "02:00.0/2");

    assert_int_equal(resolve(both, NONE, "00:00.0"), OK);
    assert_true(bars[0].port == board.functions && !bars[1].port);
    assert_int_equal(resolve(both, NONE, NULL), OK);
    assert_null(bars[0].port);
    assert_int_equal(resolve(both + 1, NONE, "00:00.0"), ERR_DENIED);
    assert_contains(refusal.text, "no --bar is below it");

    board_express(board.functions, PCI_PORT_DOWNSTREAM);
    assert_int_equal(resolve(both, NONE, "00:00.0"), ERR_DENIED);
    assert_contains(refusal.text, "is a bridge");
}

static enum error read_port(void *context, size_t offset, uint32_t *value)
{
    *value = pci_config_u32(context, offset);
    return OK;
}

CASE(the_snapshots_copy_is_enough_to_know_the_port)
{
    struct pci_reader reader = {read_port, board.functions};
    struct pci_function *copy = board_add(3, 0, 0);

    assert_int_equal(pci_copy_standard(copy, reader), OK);
    assert_int_equal(pci_copy_extended(copy, reader), OK);
    assert_int_equal(pci_designware_counters(copy), 0x200);
}

FIXTURE(.setup = start, .teardown = board_clear);
