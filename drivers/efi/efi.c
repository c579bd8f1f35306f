#include "drivers/efi/efi.h"

#include <inttypes.h>
#include <string.h>

#include "arch/cpu.h"
#include "drivers/console/log.h"

struct efi_firmware efi;

void efi_init(EFI_HANDLE image, EFI_SYSTEM_TABLE *system)
{
    efi = (struct efi_firmware){.image = image, .system = system, .boot = system->BootServices};
}

struct call {
    enum error (*function)(void *argument);
    void *argument;
    enum error result;
};

static void make_call(void *argument)
{
    struct call *call = argument;

    call->result = call->function(call->argument);
}

enum error efi_call(enum error (*function)(void *argument), void *argument)
{
    struct call call = {function, argument, ERR_UNSUPPORTED};

    if (efi.boot)
        cpu_call_firmware(make_call, &call);
    return call.result;
}

#define NAMED(status)   \
    {                   \
        status, #status \
    }

const char *efi_status_name(EFI_STATUS status)
{
    /* UEFI 2.10, appendix D. */
    static const struct {
        EFI_STATUS status;
        char name[32];
    } names[] = {
        NAMED(EFI_SUCCESS),
        NAMED(EFI_LOAD_ERROR),
        NAMED(EFI_INVALID_PARAMETER),
        NAMED(EFI_UNSUPPORTED),
        NAMED(EFI_BAD_BUFFER_SIZE),
        NAMED(EFI_BUFFER_TOO_SMALL),
        NAMED(EFI_NOT_READY),
        NAMED(EFI_DEVICE_ERROR),
        NAMED(EFI_WRITE_PROTECTED),
        NAMED(EFI_OUT_OF_RESOURCES),
        NAMED(EFI_VOLUME_CORRUPTED),
        NAMED(EFI_VOLUME_FULL),
        NAMED(EFI_NO_MEDIA),
        NAMED(EFI_MEDIA_CHANGED),
        NAMED(EFI_NOT_FOUND),
        NAMED(EFI_ACCESS_DENIED),
        NAMED(EFI_NO_RESPONSE),
        NAMED(EFI_NO_MAPPING),
        NAMED(EFI_TIMEOUT),
        NAMED(EFI_NOT_STARTED),
        NAMED(EFI_ALREADY_STARTED),
        NAMED(EFI_ABORTED),
        NAMED(EFI_PROTOCOL_ERROR),
        NAMED(EFI_INCOMPATIBLE_VERSION),
        NAMED(EFI_SECURITY_VIOLATION),
        NAMED(EFI_CRC_ERROR),
        NAMED(EFI_END_OF_MEDIA),
        NAMED(EFI_END_OF_FILE),
    };

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i].status == status)
            return names[i].name;
    }
    return EFI_ERROR(status) ? "an unknown error" : "a warning";
}

enum error efi_failed(const char *call, EFI_STATUS status)
{
    log_note("firmware: %s returned %s (0x%" PRIx64 ")", call, efi_status_name(status),
             (uint64_t)status);
    return ERR_FIRMWARE;
}

enum error efi_check(const char *call, EFI_STATUS status)
{
    return EFI_ERROR(status) ? efi_failed(call, status) : OK;
}

void *efi_protocol(EFI_HANDLE handle, EFI_GUID guid)
{
    void *protocol = NULL;

    if (!handle || EFI_ERROR(efi.boot->HandleProtocol(handle, &guid, &protocol)))
        return NULL;
    return protocol;
}

EFI_HANDLE efi_nearest_handle(const EFI_DEVICE_PATH **path, EFI_GUID guid)
{
    EFI_DEVICE_PATH *rest = (EFI_DEVICE_PATH *)*path;
    EFI_HANDLE handle = NULL;

    if (!rest || EFI_ERROR(efi.boot->LocateDevicePath(&guid, &rest, &handle)))
        return NULL;
    *path = rest;
    return handle;
}

EFI_LOADED_IMAGE *efi_loaded_image(void)
{
    return efi_protocol(efi.image, (EFI_GUID)EFI_LOADED_IMAGE_PROTOCOL_GUID);
}

const void *efi_configuration_table(EFI_GUID guid)
{
    for (size_t i = 0; i < efi.system->NumberOfTableEntries; i++) {
        const EFI_CONFIGURATION_TABLE *entry = &efi.system->ConfigurationTable[i];

        if (memcmp(&entry->VendorGuid, &guid, sizeof(guid)) == 0)
            return entry->VendorTable;
    }
    return NULL;
}
