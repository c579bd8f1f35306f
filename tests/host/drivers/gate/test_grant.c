#include "drivers/gate/grant.h"

#include <inttypes.h>

#include "drivers/nic/native.h"
#include "tests/host/expect.h"

#define WINDOW 0x8000000000
#define MSIX_CAPABILITY 0x40

static uint8_t config[256];
static struct pci_function functions[20];
static struct phys_range ram;
static struct platform platform;
static struct uart_spec console;
static struct grant grants[2];
static struct message refusal;

/* 00:03.0 is 1af4:1110, with BAR 0 in I/O space, BAR 1 unassigned and 1 MiB in BAR 2. */
static int make_machine(void **state)
{
    (void)state;
    memset(config, 0, sizeof(config));
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        functions[i] = (struct pci_function){
            .address = {.device = (uint8_t)(3 + i)},
            .vendor_id = 0x1af4,
            .device_id = i ? 0x1041 : 0x1110,
            .class_code = 0x050000,
            .bars = {{.kind = PCI_BAR_IO, .cpu = {paddr(0x6000), 32}},
                     {.kind = PCI_BAR_MEM32},
                     {.kind = PCI_BAR_MEM64,
                      .prefetchable = true,
                      .cpu = {paddr(WINDOW + i * MIB), MIB}}},
            .config = config,
            .config_bytes = sizeof(config),
        };
    }
    ram = (struct phys_range){paddr(0), GIB};
    platform = (struct platform){
        .functions = functions, .function_count = 3, .memory = {.ram = &ram, .ram_count = 1}};
    console = (struct uart_spec){0};
    return 0;
}

/* 256 vectors: 4 KiB of table and 32 bytes of pending bits. The low three bits name the BAR. */
static void add_msix(uint32_t table, uint32_t pba)
{
    const uint32_t capability[] = {PCI_CAPABILITY_MSIX | 255 << 16, table, pba};

    config[0x06] = 0x10;
    config[0x34] = MSIX_CAPABILITY;
    memcpy(config + MSIX_CAPABILITY, capability, sizeof(capability));
}

static enum error resolve(const char *first, const char *second)
{
    struct grant_request requests[2];

    assert_int_equal(grant_parse(first, &requests[0]), OK);
    if (second)
        assert_int_equal(grant_parse(second, &requests[1]), OK);
    return grant_resolve(&platform, &console, requests, second ? 2 : 1, grants, &refusal);
}

static void assert_refused(const char *text, const char *reason)
{
    assert_int_equal(resolve(text, NULL), ERR_DENIED);
    assert_contains(refusal.text, text);
    assert_contains(refusal.text, reason);
}

CASE(parses_each_form_of_device)
{
    struct grant_request request;

    assert_int_equal(grant_parse("000A:fe:1f.7/5@0x10+2M", &request), OK);
    assert_false(request.device.by_id || request.whole_bar);
    assert_int_equal(
        pci_address_compare(request.device.address, (struct pci_address){10, 254, 31, 7}), 0);
    assert_true(request.bar == 5 && request.offset == 16 && request.bytes == 2 * MIB);

    assert_int_equal(grant_parse("0001:0002:03.0/0", &request), OK);
    assert_true(!request.device.by_id && request.device.address.bus == 2);

    assert_int_equal(grant_parse("15B3:1017/0", &request), OK);
    assert_true(request.device.by_id && request.whole_bar);
    assert_true(request.device.vendor_id == 0x15b3 && request.device.device_id == 0x1017);
}

CASE(refuses_bad_syntax)
{
    static const char *const texts[] = {
        "",
        "00:03.0",
        "00:03/2",
        "00:20.0/2",
        "00:03.8/2",
        "100:03.0/2",
        "10000:00:03.0/2",
        "1af4:111/2",
        "1af4:11100/2",
        "00:03.0/6",
        "00:03.0/2@",
        "00:03.0/2@4K",
        "00:03.0/2+4K",
        "00:03.0/2:forced",
        "00:03.0/2@0+4KB",
        "00:03.0/2@0+0x400000000G",
        "00:03.0/4294967298",
    };
    struct grant_request request;

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (grant_parse(texts[i], &request) == OK)
            fail_msg("accepted \"%s\"", texts[i]);
    }
}

CASE(grants_exactly_what_was_named)
{
    assert_int_equal(resolve("1af4:1110/2@3+5", "00:04.0/2"), OK);
    assert_ptr_equal(grants[0].function, &functions[0]);
    assert_true(grants[0].bar == 2 && grants[0].offset == 3);
    assert_true(grants[0].range.base.value == WINDOW + 3 && grants[0].range.bytes == 5);
    assert_true(grants[1].range.base.value == WINDOW + MIB && grants[1].range.bytes == MIB);
}

CASE(needs_exactly_one_function)
{
    assert_refused("00:09.0/2", "no PCI function has that address");
    assert_refused("0001:00:03.0/2", "no PCI function");
    assert_refused("1af5:1110/2", "no PCI function has that ID");
    assert_refused("1af4:1041/2", "its address: 0000:00:04.0 0000:00:05.0");
    platform.function_count = COUNT_OF(functions);
    assert_refused("1af4:1041/2", "19 functions match");
    assert_contains(refusal.text, "0000:00:13.0 ...");
}

CASE(needs_an_assigned_memory_bar)
{
    assert_refused("00:03.0/0", "I/O space; its memory BARs: 2");
    assert_refused("00:03.0/1", "not assigned");
    assert_refused("00:03.0/3", "absent");
}

CASE(keeps_the_range_inside_the_bar)
{
    assert_int_equal(resolve("00:03.0/2@0xfffff+1", NULL), OK);
    assert_refused("00:03.0/2@0xfffff+2", "outside BAR 2, which has 0x100000 bytes");
    assert_refused("00:03.0/2@2M+1", "outside");
    assert_refused("00:03.0/2@2+0xffffffffffffffff", "outside");
    assert_refused("00:03.0/2@0+0", "zero");
}

CASE(protects_bridges_and_the_boot_volume)
{
    functions[0].header_type = PCI_HEADER_BRIDGE;
    functions[1].class_code = 0x060000;
    functions[2].holds_boot_volume = true;
    assert_refused("00:03.0/2", "is a bridge");
    assert_refused("00:04.0/2", "is a bridge");
    assert_refused("00:05.0/2", "boot volume");
}

static void become(uint16_t vendor, uint16_t device, uint32_t class_code)
{
    functions[0].vendor_id = vendor;
    functions[0].device_id = device;
    functions[0].class_code = class_code;
}

CASE(what_holds_data_or_firmware_needs_force)
{
    static const struct {
        uint16_t vendor, device;
        uint32_t class_code;
        const char *reason;
    } cases[] = {
        {0x1b4b, 0x9230, 0x010601, "a storage controller"},
        {0x144d, 0xa826, 0x010802, "a storage controller"},
        {0x8086, 0x201d, 0x088000, "a storage controller"},
        {0x8086, 0x02a4, 0x0c8000, "flash"},
        {0x8086, 0x1533, 0x020000, "flash"},
        {0xabcd, 0x0001, 0x050100, "flash"},
        {0x1a03, 0x2000, 0x030000, "a management controller"},
        {0x102b, 0x0538, 0x030000, "a management controller"},
        {0x103c, 0x3307, 0x088000, "a management controller"},
        {0x8086, 0x0d93, 0x050210, "persistent"},
        {0x102b, 0x0539, 0x030000, NULL},
        {0x10ee, 0x9038, 0x058000, NULL},
        {0x15b3, 0x1019, 0x020000, NULL},
    };

    functions[0].bars[2].prefetchable = false;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        become(cases[i].vendor, cases[i].device, cases[i].class_code);
        if (cases[i].reason)
            assert_refused("00:03.0/2@0+4K", cases[i].reason);
        assert_int_equal(
            resolve(cases[i].reason ? "00:03.0/2@0+4K:force" : "00:03.0/2:memory", NULL), OK);
    }

    /* The last is a ConnectX, and this its prefetchable BAR 0. */
    functions[0].bars[2].prefetchable = true;
    functions[0].bars[0] = functions[0].bars[2];
    assert_refused("00:03.0/0", "ConnectX's command interface");
    become(0x144d, 0xa826, PCI_CLASS_NVME);
    assert_refused("00:03.0/0", "a storage controller");
    assert_int_equal(resolve("00:03.0/2", NULL), OK);
}

CASE(force_lifts_nothing_else)
{
    become(0x1b4b, 0x9230, 0x010601);
    add_msix(2, 0x1000 | 2);
    assert_refused("00:03.0/2", "is clear of MSI-X, but BAR 2 belongs to a storage controller");
    assert_refused("00:03.0/2:force", "overlaps the MSI-X table");
    functions[0].holds_boot_volume = true;
    assert_refused("00:03.0/2@64K+4K:force", "boot volume");
}

CASE(nothing_on_the_path_may_be_powered_down)
{
    static uint8_t asleep[256] = {[0x06] = 0x10, [0x34] = 0x40, [0x40] = 1, [0x44] = 3};

    functions[1].config = asleep;
    assert_refused("00:04.0/2", "0000:00:04.0 is powered down, in D3");
    assert_int_equal(resolve("00:03.0/2", NULL), OK);
    functions[0].parent = &functions[1];
    assert_refused("00:03.0/2:force", "0000:00:04.0 is powered down, in D3");
}

CASE(a_bar_that_is_described_elsewhere_is_not_called_absent)
{
    functions[0].vendor_id = UINT16_MAX;
    assert_refused("00:03.0/3", "is a virtual function's");
    add_msix(0, 0);
    config[MSIX_CAPABILITY] = PCI_CAPABILITY_ENHANCED_ALLOCATION;
    assert_refused("00:04.0/3", "Enhanced Allocation");
}

CASE(protects_msix_and_suggests_a_range)
{
    add_msix(0x2000 | 2, 0x3000 | 2);
    assert_refused("00:03.0/2", "table at 0x2000+0x1000; @0x4000+0xfc000 is clear");
    assert_refused("00:03.0/2@0+0x2001", "@0x0+0x2000 is clear");
    assert_refused("00:03.0/2@0x301f+1", "pending bit array at 0x3000+0x20; @0x4000+0xfc000");
    assert_int_equal(resolve("00:03.0/2@0+0x2000", "00:03.0/2@0x3020+1"), OK);

    add_msix(2, 0x1000 | 2);
    functions[0].bars[2].cpu.bytes = 8 * KIB;
    assert_refused("00:03.0/2", "no page of this BAR");

    add_msix(1, 0x1000 | 1);
    assert_int_equal(resolve("00:03.0/2", NULL), OK);
}

CASE(refuses_when_msix_cannot_be_ruled_out)
{
    add_msix(1, 0x1000 | 1);
    functions[0].config_bytes = 64;
    assert_refused("00:03.0/2", "do not tell where an MSI-X table may be");
}

CASE(a_bar_that_is_not_prefetchable_must_be_said_to_be_memory)
{
    functions[0].bars[2].prefetchable = false;
    assert_refused("00:03.0/2@0+4K", "BAR 2 is not prefetchable");
    assert_int_equal(resolve("00:03.0/2@0+4K:memory", "00:03.0/2@4K+4K:force"), OK);

    functions[0].class_code = 0x010601;
    assert_refused("00:03.0/2:memory", "a storage controller");
}

CASE(protects_ram_the_console_and_other_grants)
{
    assert_int_equal(resolve("00:03.0/2@0+4K", "1af4:1110/2@4K+4K"), OK);
    assert_int_equal(resolve("00:03.0/2@0+4K", "1af4:1110/2@4095+4K"), ERR_DENIED);
    assert_contains(refusal.text, "@4095+4K: the range overlaps --bar=00:03.0/2@0+4K");

    assert_int_equal(uart_parse("mmio:0x8000001000,stride=4", &console), OK);
    assert_refused("00:03.0/2@0x101f+1", "overlaps the console, 16550 at 0x8000001000");
    assert_int_equal(resolve("00:03.0/2@0+4K", "00:03.0/2@0x1020+1"), OK);

    struct memmap_entry persistent = {{paddr(WINDOW + 64 * KIB), 1}, MEMMAP_PERSISTENT, 0};
    platform.memory.entries = &persistent;
    platform.memory.count = 1;
    assert_refused("00:03.0/2@64K+4K:force", "overlaps persistent memory");

    ram = (struct phys_range){paddr(WINDOW - GIB), GIB + 1};
    assert_refused("00:03.0/2@0+4K", "overlaps RAM");
}

CASE(random_ranges_are_judged_rightly_and_suggestions_pass)
{
    uint64_t seed = 4;
    unsigned refused = 0;

    for (unsigned round = 0; round < 20000; round++) {
        uint32_t table = expect_random(&seed) % (MIB - 4 * KIB) & ~7u;
        uint32_t pba = expect_random(&seed) % (MIB - 32) & ~7u;
        uint64_t start = expect_random(&seed) % MIB;
        uint64_t end = start + 1 + expect_random(&seed) % (MIB - start);
        bool clear =
            (end <= table || start >= table + 4 * KIB) && (end <= pba || start >= pba + 32);
        struct message text = {0};

        add_msix(table | 2, pba | 2);
        message_add(&text, "0:3.0/2@%" PRIu64 "+%" PRIu64, start, end - start);
        assert_int_equal(resolve(text.text, NULL), clear ? OK : ERR_DENIED);
        if (clear)
            continue;

        const char *suggestion = strrchr(refusal.text, '@');
        text = (struct message){0};
        message_add(&text, "0:3.0/2%.*s", (int)strcspn(suggestion, " "), suggestion);
        assert_int_equal(resolve(text.text, NULL), OK);
        refused++;
    }
    assert_in_range(refused, 1000, 19000);
}

static bool drives_1041(const struct pci_function *function)
{
    return function->device_id == 0x1041;
}

static struct device_grant devices[2];

/* A text with a slash is taken for a --bind. */
static enum error resolve_devices(const char *first, const char *second)
{
    static const struct pci_driver driver = {.name = "toy", drives_1041, 2};
    /* It comes first and drives the same function, but must be neither chosen nor listed. */
    static const struct pci_driver nic = {"nic", drives_1041, 2, virtio_net_open};
    const char *const texts[] = {first, second};
    struct device_request requests[2];
    size_t count = second ? 2 : 1;

    for (size_t i = 0; i < count; i++)
        assert_int_equal(grant_parse_device(texts[i], strchr(texts[i], '/'), &requests[i]), OK);
    return grant_resolve_devices(
        &platform, &console, (struct driver_list){(const struct pci_driver *[]){&nic, &driver}, 2},
        requests, count, devices, &refusal);
}

static void assert_device_refused(const char *first, const char *second, const char *reason)
{
    assert_int_equal(resolve_devices(first, second), ERR_DENIED);
    assert_contains(refusal.text, second ? second : first);
    assert_contains(refusal.text, reason);
}

CASE(a_device_goes_to_its_driver_or_to_the_one_it_is_bound_to)
{
    struct device_request request;

    assert_int_equal(resolve_devices("00:04.0", "1af4:1110/2:toy"), OK);
    for (unsigned i = 0; i < 2; i++) {
        assert_ptr_equal(devices[i].function, &functions[1 - i]);
        assert_int_equal(devices[i].bar, 2);
        assert_int_equal(devices[i].ordinal, i);
    }
    assert_int_equal(grant_parse_device("00:04.0/2", false, &request), ERR_MALFORMED);
    assert_int_equal(grant_parse_device("00:04.0/2:", true, &request), ERR_MALFORMED);
    assert_int_equal(grant_parse_device("00:04.0/6:toy", true, &request), ERR_RANGE);
}

CASE(a_device_passes_the_same_gate_as_a_window)
{
    assert_device_refused("1af4:1110", NULL, "no driver knows 1af4:1110");
    assert_device_refused("00:03.0/2:other", NULL, "no such driver; Plumb has: toy");
    assert_device_refused("00:03.0/1:toy", NULL, "was not assigned");
    assert_device_refused("1af4:1041", NULL, "2 functions match");
    assert_device_refused("00:04.0", "00:04.0/2:toy", "names the same function");
    become(0x1a03, 0x2000, 0x030000);
    assert_device_refused("00:03.0/2:toy", NULL, "belongs to a management controller");
    become(0x144d, 0xa826, PCI_CLASS_NVME);
    functions[0].bars[2].prefetchable = true;
    assert_device_refused("00:03.0/2:toy", NULL, "belongs to a storage controller");
    /* A driver may map any BAR, not only the one that it is bound by. */
    functions[1].bars[1].cpu = (struct phys_range){paddr(MIB), 4 * KIB};
    assert_device_refused("00:04.0", NULL, "overlaps RAM");
    functions[1].bars[1].cpu = (struct phys_range){0};
    console = (struct uart_spec){.kind = UART_PL011, .address = WINDOW + MIB, .stride_bytes = 4};
    assert_device_refused("00:04.0", NULL, "overlaps the console");
    functions[1].holds_log_file = true;
    assert_device_refused("00:04.0", NULL, "holds the log file");
    functions[1].holds_boot_volume = true;
    assert_device_refused("00:04.0", NULL, "holds the boot volume");
}

FIXTURE(.setup = make_machine);
