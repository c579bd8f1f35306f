/* Taking a function from firmware and giving it back: configuration writes, mappings and DMA. */
#include "drivers/device/device.h"

#include "arch/io.h"
#include "drivers/device/backends.h"
#include "mm/frames.h"
#include "mm/live.h"
#include "tests/host/drivers/efi/fake_firmware.h"
#include "tests/host/drivers/pci/pci_board.h"
#include "tests/host/mm/mm_rig.h"

#define MEMORY PCI_COMMAND_MEMORY
#define RUNNING (PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER)
#define STATUS_WITH_AN_ERROR 0x20100000U
#define POWER 0x40

/* Bus 0 has a bridge, and bus 1 the function. Configuration space is behind the PC's ports. */
static struct fake_machine {
    unsigned bus, offset; /* as selected */
    uint16_t commands[2];
    uint16_t stuck_bits;
    uint32_t power_state;
    uint32_t iommu_registers; /* what each of them holds */
    unsigned writes;
    uint64_t reserved_bytes;

    UINTN drivers;
    UINTN stubborn_drivers;
    EFI_STATUS disconnect_status, map_status;
    unsigned connections;
    UINT64 attributes;
    uint64_t buffer_bus;
    int buffers, buffer_mappings;
} machine;

static struct platform platform;
static struct device_claim claim;
static struct device *const device = &claim.device;
static _Alignas(DMA_PAGE_BYTES) uint8_t memory[4 * DMA_PAGE_BYTES];

struct mm_space *mm_active(void)
{
    return &rig.space;
}

enum error mm_reserve(uint64_t bytes, uint64_t alignment, vaddr_t *start)
{
    *start = vaddr(align_up(VIRT + machine.reserved_bytes, max_u64(alignment, 1)));
    machine.reserved_bytes += bytes;
    return OK;
}

static uint64_t on_read(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    (void)io;
    if (!port)
        return machine.iommu_registers;
    assert_true(address == 0xcfc && bytes == 4);
    return machine.offset == PCI_COMMAND ? STATUS_WITH_AN_ERROR | machine.commands[machine.bus]
                                         : machine.power_state;
}

static void on_write(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                     uint64_t value)
{
    (void)io;
    assert_true(port);
    if (address == 0xcf8) {
        machine.bus = bit_field(value, 23, 16);
        machine.offset = (uint8_t)value;
        return;
    }
    /* A dword would clear the error. */
    assert_true(machine.offset == PCI_COMMAND && bytes == 2);
    assert_int_equal(machine.drivers && !(value & PCI_COMMAND_MASTER), false);
    machine.commands[machine.bus] = value | machine.stuck_bits;
    machine.writes++;
}

static EFI_STATUS EFIAPI list_users(EFI_HANDLE handle, EFI_GUID *guid,
                                    EFI_OPEN_PROTOCOL_INFORMATION_ENTRY **users, UINTN *count)
{
    assert_true(handle == &machine && guid);
    firmware.boot.AllocatePool(EfiLoaderData, sizeof(**users), (void **)users);
    (*users)->Attributes =
        machine.drivers ? EFI_OPEN_PROTOCOL_BY_DRIVER : EFI_OPEN_PROTOCOL_GET_PROTOCOL;
    *count = 1;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI disconnect(EFI_HANDLE handle, EFI_HANDLE driver, EFI_HANDLE child)
{
    assert_true(handle == &machine && !driver && !child);
    machine.drivers = machine.stubborn_drivers;
    return machine.disconnect_status;
}

static EFI_STATUS EFIAPI connect(EFI_HANDLE handle, EFI_HANDLE *drivers, EFI_DEVICE_PATH *path,
                                 BOOLEAN recursive)
{
    assert_true(handle == &machine && !drivers && !path && recursive);
    machine.connections++;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI attributes(EFI_PCI_IO_PROTOCOL *io,
                                    EFI_PCI_IO_PROTOCOL_ATTRIBUTE_OPERATION operation, UINT64 bits,
                                    UINT64 *result)
{
    (void)io;
    if (result) {
        *result = operation == EfiPciIoAttributeOperationGet ? machine.attributes : UINT64_MAX;
    } else if (operation == EfiPciIoAttributeOperationSet) {
        machine.attributes = bits;
        machine.commands[1] = bits >> 8 & RUNNING;
    } else if (operation == EfiPciIoAttributeOperationEnable) {
        machine.attributes |= bits;
        machine.commands[1] |= bits >> 8 & RUNNING;
    }
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI allocate_buffer(EFI_PCI_IO_PROTOCOL *io, EFI_ALLOCATE_TYPE how,
                                         EFI_MEMORY_TYPE type, UINTN pages, void **block,
                                         UINT64 flags)
{
    assert_true(io && how == AllocateAnyPages && type == EfiBootServicesData && !flags);
    if (pages * DMA_PAGE_BYTES > sizeof(memory))
        return EFI_OUT_OF_RESOURCES;
    *block = memset(memory, 0xee, sizeof(memory));
    machine.buffers++;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI free_buffer(EFI_PCI_IO_PROTOCOL *io, UINTN pages, void *block)
{
    assert_true(io && pages && block == memory);
    assert_int_equal(machine.buffer_mappings, 0);
    machine.buffers--;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI map_buffer(EFI_PCI_IO_PROTOCOL *io,
                                    EFI_PCI_IO_PROTOCOL_OPERATION operation, void *block,
                                    UINTN *bytes, EFI_PHYSICAL_ADDRESS *bus, void **mapping)
{
    assert_true(io && operation == EfiPciIoOperationBusMasterCommonBuffer && block && *bytes);
    *bus = machine.buffer_bus;
    *mapping = &machine;
    machine.buffer_mappings += machine.map_status == EFI_SUCCESS;
    return machine.map_status;
}

static EFI_STATUS EFIAPI unmap_buffer(EFI_PCI_IO_PROTOCOL *io, void *mapping)
{
    assert_true(io && mapping == &machine);
    machine.buffer_mappings--;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI read_config(EFI_PCI_IO_PROTOCOL *io, EFI_PCI_IO_PROTOCOL_WIDTH width,
                                     UINT32 offset, UINTN count, void *value)
{
    assert_true(io && width == EfiPciIoWidthUint32 && count == 1);
    port_write32(0xcf8, 1 << 16 | offset);
    *(uint32_t *)value = port_read32(0xcfc);
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI write_config(EFI_PCI_IO_PROTOCOL *io, EFI_PCI_IO_PROTOCOL_WIDTH width,
                                      UINT32 offset, UINTN count, void *value)
{
    assert_true(io && width == EfiPciIoWidthUint16 && count == 1);
    port_write32(0xcf8, 1 << 16 | offset);
    port_write16(0xcfc, *(uint16_t *)value);
    return EFI_SUCCESS;
}

/* Firmware's driver is at work. Each case has new functions, as a lost one is remembered. */
static int start(void **state)
{
    static struct host_io io = {.read = on_read, .write = on_write};
    static EFI_PCI_IO_PROTOCOL protocol = {.Pci = {read_config, write_config},
                                           .Map = map_buffer,
                                           .Unmap = unmap_buffer,
                                           .AllocateBuffer = allocate_buffer,
                                           .FreeBuffer = free_buffer,
                                           .Attributes = attributes};

    host_io = &io;
    machine = (struct fake_machine){.commands = {0, RUNNING}, .drivers = 1};
    fake_firmware_reset(state);
    firmware.boot.OpenProtocolInformation = list_users;
    firmware.boot.DisconnectController = disconnect;
    firmware.boot.ConnectController = connect;
    fake_firmware_install(&machine, (EFI_GUID)EFI_PCI_IO_PROTOCOL_GUID, &protocol);

    platform = (struct platform){.functions = board_add_bridge(0, 1, 1, 1), .function_count = 2};

    struct pci_function *function = board_add(1, 0, 0);
    board_put(function, PCI_COMMAND, STATUS_WITH_AN_ERROR);
    board_put(function, 0x34, POWER);
    board_put(function, POWER, 1);
    function->bars[0] = (struct pci_bar){PCI_BAR_MEM32, .cpu = {paddr(PHYS), MIB}};
    function->firmware_handle = &machine;
    pci_functions_link(platform.functions, platform.function_count);

    rig_set_up(state);
    rig_unwatch(false);
    assert_done(rig_map((uintptr_t)memory, 0, sizeof(memory), PAGE_RAM | PAGE_WRITE, 0));
    return 0;
}

static enum error take(void)
{
    static const struct pci_driver driver = {.name = "card"};

    return device_take(&claim, efi.boot ? &device_backend_firmware : &device_backend_native,
                       &platform,
                       &(struct device_grant){.function = &platform.functions[1], &driver});
}

CASE(dma_is_on_only_while_the_driver_allows_it)
{
    assert_int_equal(take(), OK);
    assert_true(machine.commands[0] == MEMORY && machine.commands[1] == MEMORY);
    assert_int_equal(device->allow_dma(device, true), OK);
    assert_true(machine.commands[0] == RUNNING && machine.commands[1] == RUNNING);
    assert_int_equal(device_give_back(&claim), OK);
    assert_true(machine.commands[0] == RUNNING && machine.commands[1] == MEMORY);
    assert_true(machine.connections == 1 && !machine.attributes && !firmware.pool_blocks);
}

CASE(decoding_goes_back_to_what_it_was_with_firmware_or_without)
{
    machine.drivers = 0;
    for (unsigned round = 0; round < 4; round++) {
        uint16_t before = round % 2 ? MEMORY : 0;

        efi.boot = round < 2 ? efi.boot : NULL;
        machine.commands[1] = before;
        assert_int_equal(take(), OK);
        assert_int_equal(machine.commands[1], MEMORY);
        assert_int_equal(device_give_back(&claim), OK);
        assert_int_equal(machine.commands[1], before);
    }
    assert_int_equal(machine.connections, 0);
}

CASE(firmware_is_not_asked_for_a_function_that_it_has_no_protocol_for)
{
    machine.drivers = 0;
    platform.functions[1].firmware_handle = NULL;
    platform.functions[1].ecam = vaddr(GIB);
    assert_int_equal(take(), OK);
    assert_ptr_equal(device->dma, &claim.direct);
    assert_int_equal(device->allow_dma(device, true), OK);
    assert_int_equal(machine.commands[1], RUNNING);
    assert_int_equal(device_give_back(&claim), OK);
    assert_true(machine.commands[1] == MEMORY && machine.connections == 0);
}

static void assert_left_alone(enum error expected, const char *message)
{
    unsigned writes = machine.writes;

    assert_int_equal(take(), expected);
    assert_contains(expect_log(), message);
    assert_int_equal(device_stop_dma(&claim), OK);
    assert_int_equal(device_give_back(&claim), OK);
    assert_int_equal(machine.writes, writes);
}

CASE(a_function_that_firmware_keeps_or_that_sleeps_is_not_written)
{
    machine.power_state = 3;
    assert_left_alone(ERR_DEVICE, "powered down, in D3");
    assert_int_equal(machine.drivers, 1);
    machine.power_state = 0;
    machine.stubborn_drivers = 1;
    assert_left_alone(ERR_BUSY, "a driver still holds the function");
    machine.disconnect_status = EFI_DEVICE_ERROR;
    assert_left_alone(ERR_FIRMWARE, "DisconnectController returned");
    assert_true(machine.connections == 2 && machine.commands[1] == RUNNING);
}

CASE(one_that_was_not_stopped_goes_to_neither_firmware_nor_another_test)
{
    assert_int_equal(take(), OK);
    assert_int_equal(device->allow_dma(device, true), OK);
    device->out_of_control = true;
    assert_int_equal(device_give_back(&claim), OK);
    assert_left_alone(ERR_BUSY, "an earlier test could not stop it");
    assert_true(machine.connections == 0 && machine.commands[1] == MEMORY);
}

CASE(mastering_that_will_not_go_off_is_an_error)
{
    machine.stuck_bits = PCI_COMMAND_MASTER;
    assert_int_equal(take(), ERR_DEVICE);
    assert_contains(expect_log(), "cannot clear 0x4 in the command register");
    assert_int_equal(device_give_back(&claim), ERR_DEVICE);
    assert_int_equal(machine.connections, 0);
}

CASE(a_mapping_stays_in_its_bar_and_a_page_has_one_type)
{
    vaddr_t registers, window = vaddr(0);

    assert_int_equal(take(), OK);
    assert_int_equal(device->map(device, 0, 0x10, 4, PAGE_DEVICE, &registers), OK);
    assert_int_equal(mm_lookup(&rig.space, registers).address.value, PHYS + 0x10);
    assert_int_equal(device->map(device, 0, MIB - 4, 8, PAGE_DEVICE, &window), ERR_RANGE);
    assert_int_equal(device->map(device, PCI_BAR_COUNT, 0, 4, PAGE_DEVICE, &window), ERR_RANGE);
    assert_int_equal(device->map(device, 0, rig.page, 64, PAGE_WC, &window), ERR_ALIGNMENT);
    assert_int_equal(device->map(device, 0, 0, rig.page, PAGE_WC, &window), ERR_BUSY);
    assert_int_equal(device->unmap(device, registers), OK);
    assert_false(mm_is_mapped(mm_lookup(&rig.space, registers)));

    /* A driver takes an address for a sign that there is something to unmap. */
    machine.reserved_bytes = GIB;
    rig.allocations_left = 0;
    assert_int_equal(device->map(device, 0, 0, rig.page, PAGE_WC, &window), ERR_NO_MEMORY);
    assert_int_equal(window.value, 0);
    rig.allocations_left = RIG_NO_LIMIT;
    assert_int_equal(device->map(device, 0, 0, rig.page, PAGE_WC, &window), OK);
    assert_int_equal(page_type_of(mm_lookup(&rig.space, window).attrs), PAGE_WC);
}

CASE(a_buffer_is_zeroed_aligned_for_the_device_and_given_back_once)
{
    struct dma_buffer buffer;

    assert_int_equal(take(), OK);
    for (; machine.buffer_bus <= DMA_PAGE_BYTES; machine.buffer_bus += DMA_PAGE_BYTES) {
        assert_int_equal(dma_alloc(device->dma, 1, 2 * DMA_PAGE_BYTES, &buffer), OK);
        assert_int_equal(buffer.bus, 2 * machine.buffer_bus);
        assert_ptr_equal(buffer.cpu, memory + machine.buffer_bus);
        assert_int_equal(((uint8_t *)buffer.cpu)[DMA_PAGE_BYTES - 1], 0);
        assert_int_equal(dma_free(device->dma, &buffer), OK);
        assert_int_equal(dma_free(device->dma, &buffer), OK);
        assert_int_equal(machine.buffers, 0);
    }
}

CASE(a_buffer_that_cannot_be_had_leaves_nothing_behind)
{
    struct dma_buffer buffer;

    assert_int_equal(take(), OK);
    assert_int_equal(dma_alloc(device->dma, 0, 0, &buffer), ERR_INVALID);
    assert_int_equal(dma_alloc(device->dma, MIB, 0, &buffer), ERR_NO_MEMORY);
    machine.buffer_bus = 4 * GIB - DMA_PAGE_BYTES;
    device->dma->address_bits = 32;
    assert_int_equal(dma_alloc(device->dma, 2 * DMA_PAGE_BYTES, 0, &buffer), ERR_RANGE);
    device->dma->address_bits = 64;
    assert_done(mm_unmap(&rig.space, vaddr_of(memory), sizeof(memory)));
    assert_int_equal(dma_alloc(device->dma, 1, 0, &buffer), ERR_RANGE);
    machine.map_status = EFI_UNSUPPORTED;
    assert_int_equal(dma_alloc(device->dma, 1, 0, &buffer), ERR_FIRMWARE);
    assert_true(!buffer.cpu && machine.buffers == 0);
}

CASE(without_firmware_a_buffer_gets_its_address_from_the_root_complex)
{
    const struct phys_range ram = {identity_paddr(memory), sizeof(memory)};
    struct dma_scope scope = {DMA_SCOPE_SEGMENT, .iommu = DMA_NO_IOMMU, .coherent = true,
                              .inbound = {ram, 64 * GIB}};
    struct dma_buffer buffer;

    efi.boot = NULL;
    machine.drivers = 0;
    platform.dma = (struct dma_map){.scopes = &scope, .scope_count = 1};
    frames_init(ram);
    assert_int_equal(take(), OK);
    assert_int_equal(dma_alloc(device->dma, 1, 0, &buffer), OK);
    assert_int_equal(buffer.bus, 64 * GIB + ((uint8_t *)buffer.cpu - memory));

    uint64_t free_bytes = frames_free_bytes();
    scope.inbound.ram.bytes = DMA_PAGE_BYTES;
    assert_int_equal(take(), OK);
    assert_int_equal(dma_alloc(device->dma, 1, 0, &buffer), ERR_RANGE);
    scope.inbound.ram.bytes = 0;
    scope.address_bits = 12;
    assert_int_equal(take(), OK);
    assert_int_equal(dma_alloc(device->dma, 1, 0, &buffer), ERR_RANGE);
    assert_contains(expect_log(), "its root complex does not reach the RAM");
    assert_int_equal(frames_free_bytes(), free_bytes);
}

CASE(no_dma_goes_through_an_iommu_that_is_on_and_not_plumbs)
{
    struct iommu_spec unit = {IOMMU_AMD, .registers = {paddr(0xfeb80000), 16 * KIB}};
    struct dma_scope scope = {.kind = DMA_SCOPE_SEGMENT};

    efi.boot = NULL;
    machine.drivers = 0;
    platform.dma = (struct dma_map){&unit, 1, &scope, 1, false};
    assert_int_equal(take(), OK);
    machine.iommu_registers = 1;
    assert_int_equal(take(), ERR_UNSUPPORTED);
    assert_contains(expect_log(), "translating or blocking");
    assert_false(machine.commands[1] & PCI_COMMAND_MASTER);
}

FIXTURE(.setup = start, .teardown = rig_tear_down, .group_setup = rig_use_x86_format,
        .group_teardown = board_clear);
