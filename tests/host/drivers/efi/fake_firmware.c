#include "tests/host/drivers/efi/fake_firmware.h"

#include <stdlib.h>

#include "tests/host/expect.h"

struct fake_firmware firmware;

static struct {
    EFI_HANDLE handle;
    EFI_GUID guid;
    void *protocol;
} installed[64];

static size_t installed_count;

static void require_boot_services(void)
{
    assert_int_equal(firmware.exit_calls, 0);
}

static bool is_instance(size_t index, const EFI_GUID *guid)
{
    return memcmp(&installed[index].guid, guid, sizeof(*guid)) == 0;
}

static EFI_STATUS EFIAPI handle_protocol(EFI_HANDLE handle, EFI_GUID *guid, void **protocol)
{
    require_boot_services();
    for (size_t i = 0; i < installed_count; i++) {
        if (installed[i].handle == handle && is_instance(i, guid)) {
            *protocol = installed[i].protocol;
            return EFI_SUCCESS;
        }
    }
    return EFI_UNSUPPORTED;
}

static EFI_STATUS EFIAPI locate_protocol(EFI_GUID *guid, void *registration, void **protocol)
{
    assert_null(registration);
    for (size_t i = 0; i < installed_count; i++) {
        if (is_instance(i, guid))
            return handle_protocol(installed[i].handle, guid, protocol);
    }
    return EFI_NOT_FOUND;
}

static size_t path_bytes(const EFI_DEVICE_PATH *path)
{
    size_t bytes = 0;

    for (; !IsDevicePathEnd(path); path = NextDevicePathNode(path))
        bytes += (size_t)DevicePathNodeLength(path);
    return bytes;
}

static EFI_STATUS EFIAPI locate_device_path(EFI_GUID *guid, EFI_DEVICE_PATH **path,
                                            EFI_HANDLE *handle)
{
    size_t longest = 0;

    for (size_t i = 0; i < installed_count; i++) {
        const EFI_DEVICE_PATH *own =
            efi_protocol(installed[i].handle, (EFI_GUID)EFI_DEVICE_PATH_PROTOCOL_GUID);
        size_t bytes = own && is_instance(i, guid) ? path_bytes(own) : 0;

        if (bytes > longest && bytes <= path_bytes(*path) && memcmp(own, *path, bytes) == 0) {
            longest = bytes;
            *handle = installed[i].handle;
        }
    }
    *path = (EFI_DEVICE_PATH *)((uint8_t *)*path + longest);
    return longest ? EFI_SUCCESS : EFI_NOT_FOUND;
}

static EFI_STATUS EFIAPI allocate_pool(EFI_MEMORY_TYPE type, UINTN bytes, void **block)
{
    require_boot_services();
    assert_int_equal(type, EfiLoaderData);
    *block = malloc(bytes);
    firmware.pool_blocks++;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI free_pool(void *block)
{
    require_boot_services();
    free(block);
    firmware.pool_blocks--;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI locate_handle_buffer(EFI_LOCATE_SEARCH_TYPE search, EFI_GUID *guid,
                                              void *key, UINTN *count, EFI_HANDLE **handles)
{
    EFI_HANDLE found[COUNT_OF(installed)];

    assert_true(search == ByProtocol && !key);
    *count = 0;
    for (size_t i = 0; i < installed_count; i++) {
        if (is_instance(i, guid))
            found[(*count)++] = installed[i].handle;
    }
    if (*count == 0)
        return EFI_NOT_FOUND;
    allocate_pool(EfiLoaderData, *count * sizeof(*found), (void **)handles);
    memcpy(*handles, found, *count * sizeof(*found));
    return EFI_SUCCESS;
}

static bool pages_are_free(uint64_t first, uint64_t count)
{
    for (uint64_t i = first; i < first + count; i++) {
        if (i >= FAKE_PAGE_COUNT || firmware.pages[i] != EfiConventionalMemory)
            return false;
    }
    return true;
}

static EFI_STATUS EFIAPI allocate_pages(EFI_ALLOCATE_TYPE how, EFI_MEMORY_TYPE type, UINTN count,
                                        EFI_PHYSICAL_ADDRESS *address)
{
    require_boot_services();
    for (uint64_t i = 0; i < FAKE_PAGE_COUNT; i++) {
        uint64_t first = firmware.allocates_upward ? i : FAKE_PAGE_COUNT - 1 - i;

        if ((how == AllocateAddress && first * EFI_PAGE_SIZE != *address) ||
            (how == AllocateMaxAddress && (first + count) * EFI_PAGE_SIZE - 1 > *address) ||
            !pages_are_free(first, count))
            continue;
        for (uint64_t page = first; page < first + count; page++)
            firmware.pages[page] = type;
        *address = first * EFI_PAGE_SIZE;
        return EFI_SUCCESS;
    }
    return how == AllocateAddress ? EFI_NOT_FOUND : EFI_OUT_OF_RESOURCES;
}

static EFI_STATUS EFIAPI free_pages(EFI_PHYSICAL_ADDRESS address, UINTN count)
{
    require_boot_services();
    assert_true(is_aligned(address, EFI_PAGE_SIZE) && count > 0);
    for (uint64_t page = address / EFI_PAGE_SIZE; count; page++, count--) {
        assert_int_not_equal(firmware.pages[page], EfiConventionalMemory);
        firmware.pages[page] = EfiConventionalMemory;
    }
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI get_memory_map(UINTN *bytes, EFI_MEMORY_DESCRIPTOR *map, UINTN *key,
                                        UINTN *descriptor_bytes, UINT32 *version)
{
    UINTN capacity = *bytes;

    assert_false(firmware.exited);
    *bytes = firmware.map_count * FAKE_DESCRIPTOR_BYTES;
    if (capacity < *bytes)
        return EFI_BUFFER_TOO_SMALL;
    memset(map, 0xff, *bytes);
    for (size_t i = 0; i < firmware.map_count; i++)
        memcpy((uint8_t *)map + i * FAKE_DESCRIPTOR_BYTES, &firmware.map[i], sizeof(*map));
    *key = firmware.map_key;
    *descriptor_bytes = FAKE_DESCRIPTOR_BYTES;
    *version = EFI_MEMORY_DESCRIPTOR_VERSION;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI exit_boot_services(EFI_HANDLE image, UINTN key)
{
    assert_ptr_equal(image, &firmware.image);
    assert_false(firmware.exited);
    if (firmware.exit_calls++ < firmware.stale_keys) {
        firmware.map_key++;
        firmware.map_count =
            min_u64(firmware.map_count + firmware.growth_entries, FAKE_MAP_ENTRIES);
    }
    if (key != firmware.map_key)
        return EFI_INVALID_PARAMETER;
    firmware.exited = firmware.exit_status == EFI_SUCCESS;
    return firmware.exit_status;
}

int fake_firmware_reset(void **state)
{
    (void)state;
    firmware = (struct fake_firmware){
        .system = {.BootServices = &firmware.boot, .RuntimeServices = &firmware.runtime},
        .boot =
            {
                .HandleProtocol = handle_protocol,
                .LocateProtocol = locate_protocol,
                .LocateDevicePath = locate_device_path,
                .LocateHandleBuffer = locate_handle_buffer,
                .AllocatePool = allocate_pool,
                .FreePool = free_pool,
                .AllocatePages = allocate_pages,
                .FreePages = free_pages,
                .GetMemoryMap = get_memory_map,
                .ExitBootServices = exit_boot_services,
            },
    };
    for (size_t i = 0; i < FAKE_PAGE_COUNT; i++)
        firmware.pages[i] = EfiConventionalMemory;
    fake_firmware_add_memory(EfiConventionalMemory, 0, FAKE_PAGE_COUNT);
    installed_count = 0;
    fake_firmware_install(&firmware.image, (EFI_GUID)EFI_LOADED_IMAGE_PROTOCOL_GUID,
                          &firmware.image);
    efi_init(&firmware.image, &firmware.system);
    expect_fresh_log();
    return 0;
}

void fake_firmware_install(EFI_HANDLE handle, EFI_GUID guid, void *protocol)
{
    assert_true(installed_count < COUNT_OF(installed));
    installed[installed_count].handle = handle;
    installed[installed_count].guid = guid;
    installed[installed_count++].protocol = protocol;
}

void fake_firmware_add_memory(EFI_MEMORY_TYPE type, uint64_t base, uint64_t pages)
{
    firmware.map[firmware.map_count++] = (EFI_MEMORY_DESCRIPTOR){
        .Type = type, .PhysicalStart = base, .NumberOfPages = pages, .Attribute = EFI_MEMORY_WB};
}

size_t fake_firmware_pages_in_use(void)
{
    size_t count = 0;

    for (size_t i = 0; i < FAKE_PAGE_COUNT; i++)
        count += firmware.pages[i] != EfiConventionalMemory;
    return count;
}
