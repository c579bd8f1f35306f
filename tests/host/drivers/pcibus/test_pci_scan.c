/* PCI without firmware's help: the scan, the gate's sizing, and --assign-pci. */
#include "drivers/gate/setup.h"
#include "drivers/gate/typed.h"
#include "drivers/pci/express.h"
#include "drivers/pcibus/direct.h"
#include "drivers/pcibus/scan.h"
#include "tests/host/drivers/pcibus/bus_model.h"
#include "tests/host/expect.h"

#define COMMAND 1 /* indexes of dwords */
#define BUSES 6
#define MEMORY_WINDOW 8

#define HIGH (MODEL_WIDE | MODEL_PREFETCHABLE)

static struct platform *const platform = &bus_model.platform;
static struct grant grant;
static struct message refusal;

static void scan(void)
{
    assert_int_equal(pci_scan(platform, false), OK);
    assert_int_equal(bus_model.writes, 0);
}

static void assign(void)
{
    assert_int_equal(grant_assign_pci(platform, (struct other_grants){0}), OK);
}

static enum error judge(const char *text)
{
    struct grant_request request;

    assert_int_equal(grant_parse(text, &request), OK);
    return grant_resolve(platform, &(struct uart_spec){0}, &request, 1, &grant, &refusal);
}

/* As a run does. */
static enum error judge_and_size(const char *text)
{
    TRY(judge(text));
    assert_int_equal(grant_size_bars(platform, grant.function), OK);
    return judge(text);
}

static struct model_function *add_port(uint8_t device, unsigned bus)
{
    struct model_function *port = model_add_bridge(NULL, device);

    port->config[COMMAND] = 1 << 20;
    port->config[0x34 / 4] = 0x40;
    port->config[0x40 / 4] = (PCI_PORT_ROOT << 4 | 2) << 16 | PCI_CAPABILITY_EXPRESS;
    port->config[BUSES] = bus << 16 | bus << 8;
    return port;
}

CASE(each_function_is_found_once_on_every_root)
{
    model_add(add_port(1, 4), 0)->ignores_device_number = true;
    model_add(NULL, 2)->config[3] = 0x80 << 16;
    model_add(NULL, 2)->number = 5;
    model_add(NULL, 3);
    model_add(NULL, 3)->number = 1; /* a mirror: its first function says that it is alone */
    model_add(NULL, 8)->root_bus = 0x7f;

    struct model_function *ari = add_port(4, 5);
    ari->config[0x68 / 4] = BIT(5);
    model_add(ari, 0);
    model_add(ari, 1)->number = 3;
    scan();

    struct message found = {0};
    for (size_t i = 0; i < platform->function_count; i++)
        message_add(&found, " " PCI_ADDRESS_FORMAT,
                    PCI_ADDRESS_ARGS(platform->functions[i].address));
    assert_string_equal(found.text,
                        " 0001:00:01.0 0001:00:02.0 0001:00:02.5 0001:00:03.0 0001:00:04.0"
                        " 0001:04:00.0 0001:05:00.0 0001:05:01.3 0001:7f:08.0");
    assert_ptr_equal(platform->functions[5].parent, &platform->functions[0]);
}

CASE(a_host_that_firmware_leaves_out_is_read_only_if_it_is_named)
{
    model_add(add_port(1, 4), 0);
    assert_int_equal(pci_scan(platform, true), OK);
    assert_null(memchr(bus_model.was_read, true, sizeof(bus_model.was_read)));

    for (unsigned i = 0; i < 2; i++) {
        assert_int_equal(pci_scan_for(platform, (struct pci_address){1, 4, 0, 0}), OK);
        assert_int_equal(platform->function_count, 2);
    }
}

CASE(a_pcs_other_roots_are_found_by_its_ports)
{
    platform->ecam->segment = 0;
    model_add(NULL, 8)->root_bus = 0xff;
    assert_int_equal(pci_scan(platform, true), OK);
    assert_int_equal(platform->function_count, 1);
    assert_null(memchr(bus_model.was_read, true, 0xff));
    assert_contains(expect_log(), "that firmware leaves out");
}

CASE(a_xeons_false_bars_are_neither_listed_nor_sized)
{
    struct model_function *agent = model_add(NULL, 1);

    agent->config[0] = 0x6fa08086;
    model_add_bar(agent, 0, 0, 16, 0x50);
    scan();
    assign();
    assert_int_equal(platform->functions[0].bars[0].kind, PCI_BAR_NONE);
    assert_int_equal(bus_model.writes, 0);
}

CASE(a_bar_is_translated_by_reads_and_sized_only_once_granted)
{
    struct model_function *granted = model_add(NULL, 1), *other = model_add(NULL, 2);

    model_add_bar(granted, 2, HIGH, 2 * MIB, MODEL_HIGH_BUS);
    model_add_bar(other, 0, HIGH, MIB, MODEL_HIGH_BUS + 8 * MIB);
    granted->config[COMMAND] = BIT(31) | 6;
    scan();
    assert_int_equal(judge("1:0:1.0/2"), OK);
    assert_true(grant.range.base.value == MODEL_HIGH_CPU && grant.range.bytes == 8 * MIB);
    assert_int_equal(bus_model.writes, 0);

    struct model_function before = *granted;
    assert_int_equal(judge_and_size("1:0:1.0/2@2M+4K"), ERR_DENIED);
    assert_contains(refusal.text, "which has 0x200000 bytes");
    assert_int_equal(judge("1:0:1.0/2"), OK);
    assert_int_equal(grant.range.bytes, 2 * MIB);
    assert_memory_equal(granted->config, before.config, sizeof(before.config));
    assert_int_equal(other->writes, 0);
}

CASE(decoding_is_turned_on_along_the_path_and_off_again)
{
    struct model_function *port = add_port(1, 1), *device = model_add(port, 0);

    port->config[MEMORY_WINDOW] = 0x40004000;
    model_add_bar(device, 0, MODEL_PREFETCHABLE, MIB, MODEL_LOW_BUS);
    scan();
    assert_int_equal(judge_and_size("1:1:0.0/0"), OK);
    assert_int_equal(grant_enable(&grant), OK);
    assert_true(port->config[COMMAND] & device->config[COMMAND] & PCI_COMMAND_MEMORY);
    pci_direct_restore();
    assert_false((port->config[COMMAND] | device->config[COMMAND]) & PCI_COMMAND_MEMORY);
}

CASE(a_grant_that_needs_assigning_says_so)
{
    static const char *const grants[] = {"abcd:0000/0",        "abcd:0001/0:memory", "abcd:0002/0",
                                         "abcd:0003/0:memory", "abcd:0005/0",        "abcd:0007/0"};

    model_add_bar(model_add(NULL, 1), 0, HIGH, MIB, 0);
    model_add_bar(model_add(NULL, 2), 0, 0, MIB, 0);
    /* As sizing leaves it. */
    model_add_bar(model_add(NULL, 3), 0, HIGH, 4 * GIB, -(4 * GIB));
    /* It is in order, but its function's other BAR would answer at 0. */
    model_add_bar(model_add(NULL, 4), 0, 0, MIB, MODEL_LOW_BUS + 16 * MIB);
    model_add_bar(&bus_model.functions[3], 1, 0, MIB, 0);
    /* Behind a closed window, and behind no bus number. */
    model_add_bar(model_add(add_port(5, 1), 0), 0, HIGH, MIB, MODEL_HIGH_BUS);
    model_add_bar(model_add(add_port(6, 0), 0), 0, HIGH, MIB, 0);
    scan();
    for (size_t i = 0; i < COUNT_OF(grants); i++) {
        assert_int_equal(judge_and_size(grants[i]), ERR_DENIED);
        assert_contains(refusal.text, "needs --assign-pci");
    }
    assign();
    for (size_t i = 0; i < COUNT_OF(grants); i++)
        assert_int_equal(judge_and_size(grants[i]), OK);
}

CASE(assigning_leaves_alone_what_is_in_use_and_says_what_has_no_room)
{
    struct model_function *busy = model_add(NULL, 1), *disk = model_add(NULL, 2);

    model_add_bar(busy, 0, 0, 16 * MIB, MODEL_LOW_BUS + 256 * MIB);
    busy->config[COMMAND] = PCI_COMMAND_MEMORY;
    model_add_bar(disk, 0, HIGH, MIB, 0);
    model_add_bar(model_add(NULL, 3), 0, 0, 512 * MIB, 0);
    model_add_bar(model_add(NULL, 4), 0, 0, 512 * MIB, 0);
    scan();
    platform->functions[1].may_hold_volume = true;
    assign();
    assert_int_equal(busy->writes + disk->writes, 0);
    assert_int_equal(platform->functions[2].bars[0].cpu.base.value, MODEL_LOW_CPU + 512 * MIB);
    assert_contains(expect_log(), "0001:00:04.0, 0x20000000 bytes: no window");
    assert_int_equal(judge("1:0:2.0/0:force"), ERR_DENIED);
    assert_contains(refusal.text, "may hold the boot volume");
}

CASE(a_bridge_gets_no_bus_that_another_has)
{
    struct model_function *first = add_port(1, 1), *hemmed_in = model_add_bridge(first, 0);
    struct model_function *second = add_port(2, 2), *free_to_grow = model_add_bridge(second, 0);

    model_add(NULL, 0)->root_bus = 4;
    add_port(3, 0);
    scan();
    assign();
    assert_int_equal(hemmed_in->config[BUSES], 0);
    assert_int_equal(free_to_grow->config[BUSES], 0x030302);
    assert_int_equal(second->config[BUSES], 0x030200);
    assert_contains(expect_log(), "no bus number is free for 0001:00:03.0");
    assert_contains(expect_log(), "no bus number is free for 0001:01:00.0");
}

static void add_random_tree(uint64_t *seed)
{
    struct model_function *bridges[24] = {NULL};
    size_t bridge_count = 1;

    for (size_t i = 0; i < COUNT_OF(bridges) - 1; i++) {
        struct model_function *parent = bridges[expect_random(seed) % bridge_count];
        bool is_bridge = expect_random(seed) % 3 == 0;
        struct model_function *added =
            (is_bridge ? model_add_bridge : model_add)(parent, (uint8_t)i);

        if (is_bridge)
            bridges[bridge_count++] = added;
        for (unsigned bar = 0; bar < (is_bridge ? 2 : PCI_BAR_COUNT); bar += 2) {
            uint32_t flags = expect_random(seed) & HIGH;

            model_add_bar(added, bar, flags,
                          16ULL << expect_random(seed) % (flags == HIGH ? 30 : 19), 0);
        }
    }
}

/* The model's own routing is the witness. */
static void check_is_reached(const struct pci_function *function, unsigned index)
{
    const struct model_function *expected = &bus_model.functions[function->device_id];
    struct phys_range cpu = function->bars[index].cpu;
    unsigned bar = PCI_BAR_COUNT;

    assert_int_equal(cpu.bytes, expected->bar_bytes[index]);
    if (!cpu.bytes)
        return;
    assert_ptr_equal(model_decode(cpu.base.value, &bar), expected);
    assert_ptr_equal(model_decode(phys_range_end(cpu) - 1, &bar), expected);
    assert_int_equal(bar, index);
    assert_true(function->bars[index].prefetchable || cpu.base.value < MODEL_HIGH_CPU);
}

CASE(every_bar_of_a_random_tree_is_reached_after_assigning)
{
    uint64_t seed = 16;

    for (unsigned round = 0; round < 25; round++) {
        bus_model_free(NULL);
        bus_model_reset(NULL);
        platform->ecam->last_bus = 31;
        add_random_tree(&seed);
        scan();
        assign();
        assert_int_equal(platform->function_count, bus_model.count);
        for (size_t i = 0; i < platform->function_count * PCI_BAR_COUNT; i++)
            check_is_reached(&platform->functions[i / PCI_BAR_COUNT], i % PCI_BAR_COUNT);
    }
}

CASE(the_monitor_leaves_a_card_alone_whose_bar_a_reset_has_cleared)
{
    struct model_function *card = model_add(NULL, 1);
    const struct typed_context gate = {.platform = platform};

    model_add_bar(card, 2, HIGH, MIB, MODEL_HIGH_BUS);
    scan();
    assert_int_equal(judge("1:00:01.0/2@0+4K"), OK);
    assert_int_equal(typed_enable(&gate, &grant, false, &refusal), OK);
    assert_true(card->config[COMMAND] & PCI_COMMAND_MEMORY);
    assert_int_equal(typed_restore(platform), OK);

    card->config[PCI_FIRST_BAR / 4 + 3] = 0;
    assert_int_equal(typed_enable(&gate, &grant, false, &refusal), ERR_DENIED);
    assert_contains(refusal.text, "config+0x1c was 0x00000100 and is 0x00000000");
    assert_false(card->config[COMMAND] & PCI_COMMAND_MEMORY);
}

FIXTURE(.setup = bus_model_reset, .teardown = bus_model_free);
