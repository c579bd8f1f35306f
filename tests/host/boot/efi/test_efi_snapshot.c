#include "boot/efi/snapshot.h"

#include "drivers/gate/grant.h"
#include "drivers/pcibus/efi_pci.h"
#include "tests/host/drivers/efi/fake_firmware.h"
#include "tests/host/expect.h"

#define COMMAND 1 /* indexes of dwords */
#define BAR0 4
#define COMMAND_MEMORY 2u

struct window {
    uint64_t minimum;
    uint64_t translation;
    uint64_t bytes;
};

/* Its protocol has no way to write configuration space or a BAR, so an attempt is a crash. */
struct fake_device {
    EFI_PCI_IO_PROTOCOL io;
    uint8_t path[10];
    UINTN number;
    uint32_t config[PCI_CONFIG_BYTES / 4];
    size_t readable_bytes;
    struct window windows[PCI_BAR_COUNT]; /* by firmware's index */
    bool ignores_attributes;
    unsigned attribute_calls;
    uint64_t ready_at_us;
    uint32_t registers[0x1000 / 4];
    bool was_read[PCI_CONFIG_BYTES / 4];
};

static struct fake_device devices[3];
static size_t device_count;
static struct platform platform;
static uint64_t stalled_us;

static EFI_STATUS EFIAPI stall(UINTN microseconds)
{
    stalled_us += microseconds;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI read_memory(EFI_PCI_IO_PROTOCOL *io, EFI_PCI_IO_PROTOCOL_WIDTH width,
                                     UINT8 bar, UINT64 offset, UINTN count, void *buffer)
{
    const struct fake_device *device = (struct fake_device *)io;

    assert_true(width == EfiPciIoWidthUint32 && bar == 0 && count == 1);
    assert_true(device->config[COMMAND] & COMMAND_MEMORY);
    memcpy(buffer, &device->registers[offset / 4], 4);
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI read_config(EFI_PCI_IO_PROTOCOL *io, EFI_PCI_IO_PROTOCOL_WIDTH width,
                                     UINT32 offset, UINTN count, void *buffer)
{
    struct fake_device *device = (struct fake_device *)io;

    assert_true(width == EfiPciIoWidthUint32 && offset % 4 == 0);
    memset(&device->was_read[offset / 4], true, count);
    if (offset + 4 * count > device->readable_bytes)
        return EFI_UNSUPPORTED;
    memcpy(buffer, &device->config[offset / 4], 4 * count);
    if (offset == 0 && stalled_us < device->ready_at_us)
        *(uint32_t *)buffer = 0xffff0001;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI get_location(EFI_PCI_IO_PROTOCOL *io, UINTN *segment, UINTN *bus,
                                      UINTN *device, UINTN *function)
{
    *segment = 2;
    *bus = 0x80 + ((struct fake_device *)io)->number / 32;
    *device = ((struct fake_device *)io)->number % 32;
    *function = 1;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI get_bar(EFI_PCI_IO_PROTOCOL *io, UINT8 index, UINT64 *supports,
                                 void **resources)
{
    const struct window *window = &((struct fake_device *)io)->windows[index];
    uint8_t list[48] = {0x8a, 0x2b, [46] = 0x79};

    if (!window->bytes)
        return EFI_UNSUPPORTED;
    *supports = 0;
    memcpy(list + 14, &window->minimum, 8);
    memcpy(list + 30, &window->translation, 8);
    memcpy(list + 38, &window->bytes, 8);
    firmware.boot.AllocatePool(EfiLoaderData, sizeof(list), resources);
    memcpy(*resources, list, sizeof(list));
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI attributes(EFI_PCI_IO_PROTOCOL *io,
                                    EFI_PCI_IO_PROTOCOL_ATTRIBUTE_OPERATION operation, UINT64 bits,
                                    UINT64 *result)
{
    struct fake_device *device = (struct fake_device *)io;

    assert_true(bits == EFI_PCI_IO_ATTRIBUTE_MEMORY && !result && !firmware.exited);
    device->attribute_calls++;
    device->config[COMMAND] &= ~COMMAND_MEMORY;
    if (operation == EfiPciIoAttributeOperationEnable && !device->ignores_attributes)
        device->config[COMMAND] |= COMMAND_MEMORY;
    return EFI_SUCCESS;
}

static struct fake_device *add_device(uint8_t number)
{
    struct fake_device *device = &devices[device_count++];

    *device = (struct fake_device){
        .io = {.Pci.Read = read_config,
               .GetLocation = get_location,
               .GetBarAttributes = get_bar,
               .Attributes = attributes},
        .path = {HARDWARE_DEVICE_PATH, HW_PCI_DP, 6, 0, 1, number, 0x7f, 0xff, 4, 0},
        .number = number,
        .config = {0x11101af4},
        .readable_bytes = PCI_CONFIG_BYTES,
    };
    fake_firmware_install(device, (EFI_GUID)EFI_PCI_IO_PROTOCOL_GUID, &device->io);
    fake_firmware_install(device, (EFI_GUID)EFI_DEVICE_PATH_PROTOCOL_GUID, device->path);
    return device;
}

static struct fake_device *add_express_device(uint8_t number)
{
    struct fake_device *device = add_device(number);

    device->config[COMMAND] = 1u << 20;
    device->config[0x34 / 4] = 0x40;
    device->config[0x40 / 4] = PCI_CAPABILITY_EXPRESS;
    return device;
}

static int make_machine(void **state)
{
    device_count = 0;
    stalled_us = 0;
    return fake_firmware_reset(state);
}

static void take_snapshot(void)
{
    platform_free(&platform);
    assert_int_equal(efi_take_snapshot(&platform), OK);
    assert_int_equal(firmware.pool_blocks, 0);
}

CASE(a_bare_machine_gives_only_its_memory)
{
    take_snapshot();
    assert_int_equal(memmap_ram_bytes(&platform.memory), FAKE_PAGE_COUNT * EFI_PAGE_SIZE);
    assert_null(platform.described_by);
    assert_int_equal(platform.function_count, 0);
    assert_string_equal(expect_log(), "");
}

/* An RSDP, then an XSDT whose one entry is empty. Checksums only ever cost a note. */
static const void *acpi_tables(void)
{
    static _Alignas(EFI_PAGE_SIZE) uint8_t page[EFI_PAGE_SIZE] = "RSD PTR ";
    uint64_t xsdt = (uintptr_t)(page + 64);

    page[15] = 2;
    page[20] = 36;
    memcpy(page + 24, &xsdt, sizeof(xsdt));
    memcpy(page + 64, "XSDT\x2c", sizeof("XSDT\x2c"));
    return page;
}

/* The header, an empty reservation list, and a root node with nothing in it. */
static const void *device_tree(void)
{
    static const uint32_t words[] = {0xd00dfeed, 72, 56, 72, 40, 17, 16, 0, 0,
                                     16,         0,  0,  0,  0,  1,  0,  2, 9};
    static _Alignas(EFI_PAGE_SIZE) uint32_t blob[COUNT_OF(words)];

    for (size_t i = 0; i < COUNT_OF(words); i++)
        blob[i] = __builtin_bswap32(words[i]);
    return blob;
}

CASE(tables_are_read_only_from_described_memory_and_acpi_comes_first)
{
    EFI_CONFIGURATION_TABLE tables[] = {{EFI_DTB_TABLE_GUID, (void *)device_tree()},
                                        {ACPI_20_TABLE_GUID, (void *)acpi_tables()}};

    firmware.system.ConfigurationTable = tables;
    firmware.system.NumberOfTableEntries = COUNT_OF(tables);
    take_snapshot();
    assert_null(platform.described_by);
    assert_contains(expect_log(), "ACPI tables are unusable");
    assert_contains(expect_log(), "device tree is unusable");

    fake_firmware_add_memory(EfiACPIReclaimMemory, (uintptr_t)device_tree(), 1);
    fake_firmware_add_memory(EfiMemoryMappedIO, (uintptr_t)acpi_tables(), 1);
    take_snapshot();
    assert_string_equal(platform.described_by, "device tree");

    firmware.map[firmware.map_count - 1].Type = EfiACPIReclaimMemory;
    take_snapshot();
    assert_string_equal(platform.described_by, "ACPI");
}

CASE(functions_are_sorted_and_only_pcie_has_extended_space)
{
    add_express_device(9)->config[0x100 / 4] = 0x0001000b;
    add_device(3);
    add_express_device(5)->readable_bytes = 256;
    take_snapshot();

    assert_int_equal(platform.function_count, 3);
    assert_int_equal(
        pci_address_compare(platform.functions[0].address, (struct pci_address){2, 0x80, 3, 1}), 0);
    assert_int_equal(platform.functions[0].config_bytes, 256);
    assert_int_equal(platform.functions[1].config_bytes, 256);
    assert_int_equal(pci_config_u32(&platform.functions[2], 0x100), 0x0001000b);
    assert_contains(expect_log(), "0002:80:05.1: no extended configuration space");
}

/* The offsets beyond the header. */
static struct message offsets_read(const struct fake_device *device)
{
    struct message list = {0};

    for (size_t offset = PCI_HEADER_BYTES; offset < PCI_CONFIG_BYTES; offset += 4) {
        if (device->was_read[offset / 4])
            message_add(&list, " %zx", offset);
    }
    return list;
}

static void assert_read(const struct fake_device *device, const char *offsets)
{
    struct message actual = offsets_read(device);

    assert_string_equal(actual.text, offsets);
}

CASE(only_the_lists_and_the_registers_that_are_decoded_are_read)
{
    struct fake_device *device = add_express_device(1);

    device->config[0x40 / 4] |= 0x80 << 8;
    device->config[0x80 / 4] = 0x9003;     /* VPD */
    device->config[0x90 / 4] = 0x0514b009; /* virtio's window on its BARs */
    device->config[0xb0 / 4] = 0x4000 | PCI_CAPABILITY_MSIX;
    device->config[0x100 / 4] = 0x8001000b; /* a vendor's own */
    device->config[0x800 / 4] = 0x10010000 | PCI_EXTENDED_RESIZABLE_BAR;
    device->config[0x808 / 4] = 2 << 5;
    take_snapshot();
    assert_read(device, " 40 44 48 4c 50 80 90 94 98 9c b0 b4 b8 100 800 804 808 80c 810");
}

CASE(a_list_is_not_followed_to_where_a_read_harms_the_device)
{
    struct fake_device *citrine = add_express_device(1);

    citrine->config[0] = 0x028c1014;
    citrine->config[0x40 / 4] = 0x9c03;
    citrine->config[0x9c / 4] = 0xa800 | PCI_CAPABILITY_POWER;
    for (uint8_t i = 2; i <= 3; i++) {
        struct fake_device *netronome = add_express_device(i);

        netronome->config[0] = i == 2 ? 0x400019ee : UINT32_MAX;
        netronome->config[0x2c / 4] = i == 2 ? 0 : 0x19ee;
        netronome->config[0x100 / 4] = 0x5f81000b;
        netronome->config[0x5f8 / 4] = 0x70010000 | PCI_EXTENDED_AER;
    }
    take_snapshot();
    assert_read(citrine, " 40 9c");
    assert_read(&devices[1], " 40 44 48 4c 50 100 5f8 5fc");
    assert_read(&devices[2], " 40 44 48 4c 50 100 5f8 5fc");
}

CASE(a_function_that_cannot_be_read_is_left_out)
{
    add_device(1)->readable_bytes = 0;
    memset(add_device(2)->config, 0xff, PCI_CONFIG_BYTES);
    add_device(3);
    take_snapshot();
    assert_int_equal(platform.function_count, 1);
    assert_int_equal(platform.unreadable_function_count, 2);
    assert_contains(expect_log(), "0002:80:01.1 is left out");
    assert_contains(expect_log(), "0002:80:02.1 is left out");
}

CASE(functions_that_are_not_ready_share_one_second)
{
    firmware.boot.Stall = stall;
    add_device(1)->ready_at_us = 900000;
    add_device(2)->ready_at_us = UINT64_MAX;
    add_device(3)->ready_at_us = UINT64_MAX;
    take_snapshot();
    assert_int_equal(platform.function_count, 1);
    assert_int_equal(platform.functions[0].vendor_id, 0x1af4);
    assert_int_equal(stalled_us, 1000000);
    assert_contains(expect_log(), "0002:80:03.1 is left out: timed out");
}

CASE(bars_are_found_under_either_way_of_counting)
{
    struct fake_device *device = add_device(1);

    memcpy(&device->config[BAR0], (uint32_t[]){0xc, 0x80, 0xc0000000, 0xc}, 16);
    for (unsigned second = 1; second <= 2; second++) {
        memset(device->windows, 0, sizeof(device->windows));
        device->windows[0] = (struct window){0x8000000000, 0, 64 * GIB};
        device->windows[second] = (struct window){0xc0000000, 0, MIB};
        device->windows[second + 1] = (struct window){0, 0, GIB};
        take_snapshot();

        const struct pci_bar *bars = platform.functions[0].bars;
        assert_true(bars[0].cpu.base.value == 0x8000000000 && bars[0].cpu.bytes == 64 * GIB);
        assert_true(bars[2].cpu.base.value == 0xc0000000 && bars[2].cpu.bytes == MIB);
        assert_int_equal(bars[1].cpu.bytes + bars[3].cpu.bytes, 0);
    }
}

CASE(a_bar_is_translated_under_each_convention_or_not_trusted)
{
    const uint64_t bus = 0x40000000;
    const uint64_t cpu = 0x600000000;
    const struct window confirmed[] = {
        {cpu, bus - cpu, MIB}, {cpu, cpu - bus, MIB}, {bus, cpu - bus, MIB}};
    const struct window doubtful[] = {{cpu, 0, MIB}, {bus, 0, 2 * GIB}, {0}};
    struct fake_device *device = add_device(1);

    device->config[BAR0] = (uint32_t)bus;
    for (size_t i = 0; i < COUNT_OF(confirmed); i++) {
        device->windows[0] = confirmed[i];
        take_snapshot();
        assert_int_equal(platform.functions[0].bars[0].cpu.base.value, cpu);
    }
    for (size_t i = 0; i < COUNT_OF(doubtful); i++) {
        expect_fresh_log();
        device->windows[0] = doubtful[i];
        take_snapshot();
        assert_int_equal(platform.functions[0].bars[0].cpu.bytes, 0);
        assert_contains(expect_log(), "BAR 0 holds 0x40000000, which firmware does not confirm");
    }
}

CASE(the_boot_function_is_the_one_on_the_image_path)
{
    uint8_t disk[] = {HARDWARE_DEVICE_PATH,
                      HW_PCI_DP,
                      6,
                      0,
                      1,
                      4,
                      MESSAGING_DEVICE_PATH,
                      23,
                      4,
                      0,
                      0x7f,
                      0xff,
                      4,
                      0};

    add_device(3);
    add_device(4);
    fake_firmware_install(disk, (EFI_GUID)EFI_DEVICE_PATH_PROTOCOL_GUID, disk);
    firmware.image.DeviceHandle = disk;
    take_snapshot();
    assert_false(platform.functions[0].holds_boot_volume);
    assert_true(platform.functions[1].holds_boot_volume);
}

/* Of a function that Plumb found by itself, when the boot volume's path is that one node. */
static bool is_suspected(uint32_t class_code, uint8_t command, uint8_t type, uint8_t subtype)
{
    uint8_t path[] = {type, subtype, 4, 0, 0x7f, 0xff, 4, 0};
    uint8_t config[PCI_HEADER_BYTES] = {[PCI_COMMAND] = command};
    struct pci_function function = {
        .class_code = class_code, .config = config, .config_bytes = sizeof(config), .ecam = {GIB}};

    fake_firmware_reset(NULL);
    fake_firmware_install(path, (EFI_GUID)EFI_DEVICE_PATH_PROTOCOL_GUID, path);
    firmware.image.DeviceHandle = path;
    efi_pci_suspect_volumes(&(struct platform){.functions = &function, .function_count = 1});
    return function.may_hold_volume;
}

CASE(without_a_pci_node_each_running_function_of_the_right_kind_is_suspected)
{
    assert_true(is_suspected(PCI_CLASS_NVME, 2, MESSAGING_DEVICE_PATH, 23));
    assert_false(is_suspected(PCI_CLASS_NVME, 0, MESSAGING_DEVICE_PATH, 23));
    assert_false(is_suspected(PCI_CLASS_NVME, 2, HARDWARE_DEVICE_PATH, HW_VENDOR_DP));
    assert_true(is_suspected(0x010000, 1, HARDWARE_DEVICE_PATH, HW_VENDOR_DP));
    assert_true(is_suspected(0x0c0330, 2, MESSAGING_DEVICE_PATH, MSG_USB_CLASS_DP));
    assert_true(is_suspected(0x020000, 2, MESSAGING_DEVICE_PATH, MSG_MAC_ADDR_DP));
    assert_false(is_suspected(0x020000, 2, MESSAGING_DEVICE_PATH, 23));
    assert_false(is_suspected(0x050000, 2, HARDWARE_DEVICE_PATH, HW_VENDOR_DP));
}

static enum error enable(size_t index)
{
    return grant_enable(&(struct grant){.function = &platform.functions[index]});
}

CASE(decoding_is_enabled_once_and_put_back)
{
    add_device(1);
    add_device(2)->config[COMMAND] = COMMAND_MEMORY;
    add_device(3)->ignores_attributes = true;
    take_snapshot();
    assert_int_equal(devices[0].attribute_calls, 0);

    assert_int_equal(enable(0), OK);
    assert_int_equal(enable(0), OK);
    assert_int_equal(enable(1), OK);
    assert_int_equal(enable(2), ERR_DEVICE);
    assert_int_equal(devices[0].config[COMMAND], COMMAND_MEMORY);

    assert_int_equal(efi_pci_restore(), OK);
    assert_int_equal(devices[0].config[COMMAND], 0);
    assert_int_equal(devices[0].attribute_calls, 2);
    assert_int_equal(devices[1].attribute_calls, 0);
}

CASE(a_closed_bridge_above_a_grant_is_opened_and_closed_again)
{
    struct fake_device *bridge = add_device(1);

    bridge->config[3] = PCI_HEADER_BRIDGE << 16;
    bridge->config[0x18 / 4] = 0x818180;
    add_device(32)->config[COMMAND] = COMMAND_MEMORY;
    take_snapshot();
    assert_int_equal(enable(1), OK);
    assert_int_equal(bridge->config[COMMAND], COMMAND_MEMORY);
    assert_int_equal(efi_pci_restore(), OK);
    assert_int_equal(bridge->config[COMMAND], 0);
}

CASE(a_drives_persistent_memory_is_refused_as_soon_as_it_can_be_known)
{
    struct fake_device *drive = add_device(1);
    struct message refusal;
    struct grant grant;

    drive->io.Mem.Read = read_memory;
    drive->config[2] = PCI_CLASS_NVME << 8;
    memcpy(&drive->config[BAR0 + 2], (uint32_t[]){0xc, 0x80, 0xc, 0x90}, 16);
    drive->windows[1] = (struct window){0x8000000000, 0, MIB};
    drive->windows[2] = (struct window){0x9000000000, 0, MIB};
    drive->registers[1] = 1 << 24;
    drive->registers[0xe00 / 4] = 4 << 5;
    take_snapshot();

    struct grant_request request = {"", {.address = {2, 0x80, 1, 1}}, 4, .whole_bar = true};
    const struct uart_spec console = {0};
    assert_int_equal(grant_resolve(&platform, &console, &request, 1, &grant, &refusal), OK);
    assert_int_equal(grant_enable(&grant), ERR_DENIED);
    assert_int_equal(grant_resolve(&platform, &console, &request, 1, &grant, &refusal), ERR_DENIED);
    assert_contains(refusal.text, "BAR 4 is the drive's persistent memory");
    request.bar = 2;
    assert_int_equal(grant_resolve(&platform, &console, &request, 1, &grant, &refusal), OK);
    assert_int_equal(efi_pci_restore(), OK);
}

FIXTURE(.setup = make_machine);
