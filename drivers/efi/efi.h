/* What every firmware wrapper shares. Only boot/ and the efi_* files include this. */
#pragma once

#include <efi.h>

#include "arch/lib/base.h"
#include "arch/lib/error.h"

struct efi_firmware {
    EFI_HANDLE image;
    EFI_SYSTEM_TABLE *system;
    EFI_BOOT_SERVICES *boot; /* NULL from the first call of ExitBootServices on */
};

extern struct efi_firmware efi;

/* Comes before any other efi_ function. It needs neither the heap nor the log. */
void efi_init(EFI_HANDLE image, EFI_SYSTEM_TABLE *system);

/*
 * Calls the function in firmware's world, and returns its result. Once boot services are gone, it
 * calls nothing and returns ERR_UNSUPPORTED.
 */
MUST_CHECK enum error efi_call(enum error (*function)(void *argument), void *argument);

/* Such as "EFI_NOT_FOUND". Never NULL. */
const char *efi_status_name(EFI_STATUS status);

/* Logs that the call failed, with the status's name and value. Returns ERR_FIRMWARE. */
enum error efi_failed(const char *call, EFI_STATUS status);

/* OK unless the status is an error, and then as efi_failed(). */
enum error efi_check(const char *call, EFI_STATUS status);

/* The handle's instance of a protocol, or NULL if it has none. */
void *efi_protocol(EFI_HANDLE handle, EFI_GUID guid);

/* The last handle along the path that has the protocol, or NULL. Leaves the rest of the path. */
EFI_HANDLE efi_nearest_handle(const EFI_DEVICE_PATH **path, EFI_GUID guid);

/* Firmware's record of this image, or NULL. */
EFI_LOADED_IMAGE *efi_loaded_image(void);

/* The table that the system table lists under this GUID, or NULL. */
const void *efi_configuration_table(EFI_GUID guid);
