/*
 * The image's path from firmware to page tables, on a machine of 64 segments. With a number of
 * segments as its argument, it goes that way once, for a tool that counts instructions.
 */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "arch/io.h"
#include "boot/efi/snapshot.h"
#include "drivers/gate/grant.h"
#include "drivers/iommu/iommu.h"
#include "drivers/pci/findings.h"
#include "drivers/pci/inventory.h"
#include "drivers/pcibus/ecam.h"
#include "drivers/pcibus/watch.h"
#include "mm/layout.h"
#include "tests/host/drivers/efi/fake_firmware.h"
#include "tests/host/drivers/platform/parser_support.h"
#include "tests/host/expect.h"
#include "tools/inspect/mappings.h"

/* In each segment. Half of the functions are root ports, with an endpoint behind each. */
#define CPUS 16
#define FUNCTIONS 64
#define RANGES 32
#define MAX_SEGMENTS 256

#define RAM_BASE (4 * GIB)
#define ECAM_BASE TIB
#define BAR_BASE (2 * TIB)
#define IOMMU_BASE (3 * TIB)

/* What boot/memory.c adds for each. */
#define HEAP_PER_FUNCTION (8 * KIB)
#define LOG_PER_FUNCTION (2 * KIB)
#define TABLES_PER_RANGE 2

size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static size_t segments;
static EFI_PCI_IO_PROTOCOL protocols[MAX_SEGMENTS * FUNCTIONS];
static _Alignas(EFI_PAGE_SIZE) uint8_t tables[5][128 * KIB];
static struct platform platform;

static struct cost {
    uint64_t accesses; /* to firmware and to devices */
    uint64_t heap_bytes, log_bytes, table_bytes;
} cost;

static struct pci_address address_of(size_t index)
{
    uint8_t slot = index % FUNCTIONS / 2;

    return (struct pci_address){index / FUNCTIONS, index % 2 ? slot + 1 : 0, index % 2 ? 0 : slot,
                                0};
}

static uint64_t bar_of(size_t index)
{
    return BAR_BASE + index / 2 * MIB;
}

static uint32_t config_dword(size_t index, size_t offset)
{
    uint32_t bus = index % FUNCTIONS / 2 + 1, low = (uint32_t)bar_of(index);
    uint32_t high = bar_of(index) >> 32;
    const uint32_t port[] = {0x0001abcd,
                             0x00100006,
                             0x06040000,
                             PCI_HEADER_BRIDGE << 16,
                             [6] = bus << 16 | bus << 8,
                             0xf0,
                             0xfff0,
                             low | low >> 16 | 0x10001,
                             high,
                             high,
                             [13] = 0x40,
                             [16] = 0x00420010};
    const uint32_t endpoint[] = {0x0002abcd, 0x00100006, 0x05800000,  0,
                                 low | 0xc,  high,       [13] = 0x40, [16] = 0x00020010};

    if (offset / 4 < COUNT_OF(port))
        return (index % 2 ? endpoint : port)[offset / 4];
    return offset == 0x100 ? PCI_EXTENDED_AER : 0;
}

static EFI_STATUS EFIAPI read_config(EFI_PCI_IO_PROTOCOL *io, EFI_PCI_IO_PROTOCOL_WIDTH width,
                                     UINT32 offset, UINTN count, void *buffer)
{
    assert_int_equal(width, EfiPciIoWidthUint32);
    cost.accesses++;
    memset(buffer, 0, 4 * count);
    for (size_t i = 0; i < min_u64(count, 17); i++)
        ((uint32_t *)buffer)[i] = config_dword(io - protocols, offset + 4 * i);
    return EFI_SUCCESS;
}

static uint64_t read_ecam(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    uint64_t bus = bit_field(address, 27, 20);
    size_t place = bus ? 2 * bus - 1 : 2 * bit_field(address, 19, 15);

    assert_true(io && !port && bytes == 4);
    cost.accesses++;
    return config_dword((address - ECAM_BASE) / (256 * MIB) * FUNCTIONS + place, address % 4096);
}

static EFI_STATUS EFIAPI get_location(EFI_PCI_IO_PROTOCOL *io, UINTN *segment, UINTN *bus,
                                      UINTN *device, UINTN *function)
{
    struct pci_address address = address_of(io - protocols);

    *segment = address.segment;
    *bus = address.bus;
    *device = address.device;
    *function = 0;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI get_bar(EFI_PCI_IO_PROTOCOL *io, UINT8 bar, UINT64 *supports,
                                 void **resources)
{
    cost.accesses++;
    if (bar > 0 || (io - protocols) % 2 == 0)
        return EFI_UNSUPPORTED;
    *supports = 0;
    firmware.boot.AllocatePool(EfiLoaderData, 48, resources);

    uint8_t *list = memset(*resources, 0, 48);
    list[0] = 0x8a;
    put_le(list + 14, 8, bar_of(io - protocols));
    put_le(list + 38, 8, MIB);
    return EFI_SUCCESS;
}

static bool is_pci(const EFI_GUID *guid)
{
    return memcmp(guid, &(EFI_GUID)EFI_PCI_IO_PROTOCOL_GUID, sizeof(*guid)) == 0;
}

static EFI_STATUS EFIAPI handle_protocol(EFI_HANDLE handle, EFI_GUID *guid, void **protocol)
{
    cost.accesses++;
    *protocol = handle;
    return is_pci(guid) ? EFI_SUCCESS : EFI_UNSUPPORTED;
}

/* Firmware's lists are in no order. */
static size_t shuffled(size_t index, size_t count)
{
    return index * 7919 % count;
}

static EFI_STATUS EFIAPI locate_handles(EFI_LOCATE_SEARCH_TYPE search, EFI_GUID *guid, void *key,
                                        UINTN *count, EFI_HANDLE **handles)
{
    if (search != ByProtocol || key || !is_pci(guid))
        return EFI_NOT_FOUND;
    *count = segments * FUNCTIONS;
    firmware.boot.AllocatePool(EfiLoaderData, *count * sizeof(**handles), (void **)handles);
    for (size_t i = 0; i < *count; i++)
        (*handles)[i] = &protocols[shuffled(i, *count)];
    return EFI_SUCCESS;
}

/* No range touches another, and each starts and ends inside a large page. */
static EFI_STATUS EFIAPI get_memory_map(UINTN *bytes, EFI_MEMORY_DESCRIPTOR *map, UINTN *key,
                                        UINTN *descriptor_bytes, UINT32 *version)
{
    size_t count = segments * RANGES, capacity = *bytes;

    *bytes = (count + 1) * sizeof(*map);
    *descriptor_bytes = sizeof(*map);
    *key = *version = 1;
    if (capacity < *bytes)
        return EFI_BUFFER_TOO_SMALL;
    for (size_t i = 0; i < count; i++)
        map[i] = (EFI_MEMORY_DESCRIPTOR){.Type = EfiConventionalMemory,
                                         .PhysicalStart = RAM_BASE + shuffled(i, count) * 64 * MIB +
                                                          2 * MIB - 64 * KIB,
                                         .NumberOfPages = (4 * MIB + 128 * KIB) / EFI_PAGE_SIZE,
                                         .Attribute = EFI_MEMORY_WB};
    map[count] = (EFI_MEMORY_DESCRIPTOR){.Type = EfiReservedMemoryType,
                                         .PhysicalStart = (uintptr_t)tables,
                                         .NumberOfPages = sizeof(tables) / EFI_PAGE_SIZE};
    return EFI_SUCCESS;
}

/* Returns where its records start. */
static uint8_t *start_table(size_t index, const char *signature, size_t head, size_t record_bytes)
{
    memcpy(tables[index], signature, 4);
    put_le(tables[index] + 4, 4, head + record_bytes);
    return tables[index] + head;
}

static void make_tables(void)
{
    uint8_t *xsdt = start_table(1, "XSDT", 36, 3 * sizeof(uint64_t));
    uint8_t *madt = start_table(2, "APIC", 44, segments * CPUS * 16);
    uint8_t *mcfg = start_table(3, "MCFG", 44, segments * 16);
    uint8_t *dmar = start_table(4, "DMAR", 48, segments * 16);

    memcpy(tables[0], "RSD PTR \0OEM ID\2", 17);
    put_le(tables[0] + 24, 8, (uintptr_t)tables[1]);
    for (size_t i = 0; i < 3; i++)
        put_le(xsdt + 8 * i, 8, (uintptr_t)tables[2 + i]);
    for (size_t i = 0; i < segments * CPUS; i++, madt += 16) {
        put_le(madt, 8, shuffled(i, segments * CPUS) << 32 | 16 << 8 | 9);
        madt[8] = 1;
    }
    for (size_t i = 0; i < segments; i++, mcfg += 16, dmar += 16) {
        put_le(mcfg, 8, ECAM_BASE + i * 256 * MIB);
        put_le(mcfg + 8, 4, 0xff000000 | i);
        put_le(dmar, 8, i << 48 | BIT(32) | 16 << 16);
        put_le(dmar + 8, 8, IOMMU_BASE + i * MIB);
    }
}

static void make_machine(void)
{
    static struct host_io io = {.read = read_ecam};
    static EFI_CONFIGURATION_TABLE root = {ACPI_20_TABLE_GUID, tables};

    host_io = &io;
    fake_firmware_reset(NULL);
    firmware.system.ConfigurationTable = &root;
    firmware.system.NumberOfTableEntries = 1;
    firmware.boot.HandleProtocol = handle_protocol;
    firmware.boot.LocateHandleBuffer = locate_handles;
    firmware.boot.GetMemoryMap = get_memory_map;
    make_tables();
    for (size_t i = 0; i < segments * FUNCTIONS; i++)
        protocols[i] = (EFI_PCI_IO_PROTOCOL){
            .Pci.Read = read_config, .GetLocation = get_location, .GetBarAttributes = get_bar};
}

static uint64_t heap_in_use(void)
{
    return __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes()
                                                   : mallinfo2().uordblks + mallinfo2().hblkhd;
}

static void count_line(void *context, const char *line)
{
    (void)context;
    assert_null(strstr(line, "WARN"));
    cost.log_bytes += strlen("# \n") + strlen(line);
}

static void report_nothing(const struct pci_function *function, const char *news, bool is_benign)
{
    fail_msg(PCI_ADDRESS_FORMAT " %s (%d)", PCI_ADDRESS_ARGS(function->address), news, is_benign);
}

static void look_at_functions(uint64_t heap_before)
{
    const struct pci_printer printer = {.print = count_line};
    struct pci_watch watch = {.platform = &platform};
    struct pci_tree tree;

    assert_int_equal(pci_tree_build(&tree, platform.functions, platform.function_count), OK);
    assert_int_equal(pci_inventory_print(&tree, &printer), segments * FUNCTIONS);
    assert_int_equal(pci_findings_print(&tree, PCI_FROM_FIRMWARE, &printer), OK);
    for (size_t i = 0; i < platform.function_count; i++)
        assert_int_equal(pci_watch_add_path(&watch, &platform.functions[i]), OK);
    assert_int_equal(watch.count, platform.function_count);
    pci_watch_poll(&watch, report_nothing);
    cost.heap_bytes = heap_in_use() - heap_before;
    pci_watch_free(&watch);
    pci_tree_free(&tree);
}

static void grant_the_last_bar(void)
{
    size_t last = platform.function_count - 1;
    struct grant_request request = {"", {.address = address_of(last)}, .whole_bar = true};
    struct message refusal;
    struct grant grant;

    assert_int_equal(grant_resolve(&platform, &platform.console, &request, 1, &grant, &refusal),
                     OK);
    assert_int_equal(grant.range.base.value, bar_of(last));
    assert_string_equal(iommu_unavailable(&platform, grant.function).text, "");
}

/* With a stack's guard for each CPU, and the ECAM windows. */
static void map_memory(const struct paging_format *format)
{
    struct mm_layout layout = {.ram = platform.memory.ram, .ram_count = platform.memory.ram_count};
    struct phys_range culprit;
    struct mappings mappings;

    for (size_t i = 0; i < platform.machine.cpu_count; i++)
        assert_int_equal(mm_layout_add(&layout, MM_REGION_HOLE,
                                       (struct phys_range){layout.ram[i].base, 64 * KIB}),
                         OK);
    for (size_t i = 0; i < platform.ecam_count; i++)
        assert_int_equal(mm_layout_add(&layout, MM_REGION_CONFIG, ecam_range(&platform.ecam[i])),
                         OK);
    assert_int_equal(mappings_build(&mappings, &layout, format, &culprit), OK);
    assert_in_range(mappings.table_bytes / paging_page_bytes(format), 1,
                    TABLES_PER_RANGE * layout.ram_count + 4 * segments + 8);
    cost.table_bytes += mappings.table_bytes;
    assert_int_equal(mappings_free(&mappings), OK);
    free(layout.regions);
}

static struct cost boot(size_t segment_count)
{
    static const char *const formats[] = {"4level", "5level", "4k", "16k", "64k"};

    segments = segment_count;
    cost = (struct cost){0};
    make_machine();

    uint64_t heap_before = heap_in_use();
    assert_int_equal(efi_take_snapshot(&platform), OK);
    assert_int_equal(platform.machine.cpu_count, segments * CPUS);
    assert_int_equal(platform.ecam_count, segments);
    assert_int_equal(platform.function_count, segments * FUNCTIONS);
    assert_int_equal(platform.memory.ram_count, segments * RANGES);
    look_at_functions(heap_before);
    grant_the_last_bar();
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        map_memory(paging_format_named(formats[i]));
    platform_free(&platform);
    return cost;
}

CASE(a_machine_eight_times_as_large_costs_eight_times_as_much_and_fits)
{
    struct cost small = boot(8), large = boot(64);

    assert_in_range(large.accesses, 1, 8 * small.accesses);
    assert_in_range(large.heap_bytes, 1, 8 * small.heap_bytes);
    assert_in_range(large.table_bytes, 1, 8 * small.table_bytes);
    assert_in_range(large.heap_bytes, 1, segments * FUNCTIONS * HEAP_PER_FUNCTION);
    assert_in_range(large.log_bytes, 1, segments * FUNCTIONS * LOG_PER_FUNCTION / 2);
}

int main(int count, char **arguments)
{
    if (count < 2)
        return cases_run();
    boot(max_u64(min_u64(strtoul(arguments[1], NULL, 10), MAX_SEGMENTS), 1));
    printf("heap %zu KiB, log %zu KiB\n", (size_t)(cost.heap_bytes / KIB),
           (size_t)(cost.log_bytes / KIB));
    return EXIT_SUCCESS;
}
